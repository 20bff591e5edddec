"""Every call on people, and the slower commands, in wall time. Usage: calls.py [million]

With no argument, 100 people are enrolled and then 100,000. Exits with status 1 if, at 100,000, enrolling takes
over twice as long, the start takes over five seconds, or the daemon holds over 1 GB.

million: a million people, for which it needs 14 GB of disk and 8 GB of memory. Exits with status 1 if the
start, the memory or a search is over ten times its target at 100,000, or if enrolling takes 50 ms.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import DATA, RLRC, SIGNERS, Api, Daemon, Stopwatch, print_sizes, video_frames, write_jpegs
from sites import database, multiply_people, restore_people

from gallery import SEARCH_SHARE, faiss_micros_at_100_000

ROUNDS = 30
PEOPLE = sorted(DATA.glob("lfw/enroll/*"))
# The targets at 100,000 people.
START_MILLIS, MEGABYTES = 5_000, 1_000
ENROLMENTS = ["Enroll", "Enroll a new person"]


def one_of_each(api: Api, timed: Stopwatch, number: int) -> None:
    """Makes each unary call once, and leaves the daemon as it was."""
    call = partial(timed.call, api)
    image = {"encoded": min(PEOPLE[number].iterdir()).read_bytes()}
    name, face = f"Person {number:06}", "FACE_CHOICE_CENTER"
    call("Identify", image=image, face=face)
    call("Verify", subject=name, image=image, face=face)
    sample = call("Enroll", subject=name, images=[image], face=face, force=True).verdicts[0].sample_id
    call("ListSamples", subject=name, crops=True, check=True)
    if sample:
        call("DeleteSample", subject=name, sample_id=sample)
    call("Detect", image=image, face=face)
    call("Compare", first=image, second=image, face=face)
    call("ExportSubject", subject=name)
    # Without `force`, the gallery is searched for the face.
    call("Enroll", " a new person", subject="merged", images=[image], face=face)
    call("CreateSubject", subject="new")
    if api.call("ListSubjects", query="merged").subjects:
        call("MergeSubjects", subject="merged", into_subject="new", force=True)
    call("UpdateSubject", subject="new", metadata={"team": "sales"})
    call("GetSubject", subject="new")
    call("RenameSubject", subject="new", new_name="newer")
    call("DeleteSubject", subject="newer")
    call("ListSubjects")
    call("ListSubjects", " with a search", query="son 00009")
    call("CreateGallery", gallery="new")
    call("DeleteGallery", gallery="new")
    call("SetStrangerRate", own_stranger_rate=0.001)
    api.call("SetStrangerRate")
    call("CreateToken", token={"name": "new", "role": "ROLE_VIEWER"})
    call("RevokeToken", name="new")
    for method in ["ListGalleries", "ListTokens", "ListAuditEntries", "ListCameras", "ListSightings"]:
        call(method)


def measure(people: int) -> dict[str, float]:
    timed = Stopwatch()
    with Daemon() as daemon:
        file = daemon.folder / "people"
        subprocess.run([RLRC, "bench", "people", file, "--people", str(people)], check=True)
        timed("rlrc restore", lambda: daemon.run("restore", file))
        timed("rlrc backup", lambda: daemon.run("backup", file))
        daemon.stop()
        timed("rlrc serve, to start", daemon.start)
        timed("rlrc subjects list", lambda: daemon.run("subjects", "list"))
        api = Api(daemon)
        for number in range(ROUNDS):
            one_of_each(api, timed, number)
        figures = timed.medians()

        frames = write_jpegs(video_frames(SIGNERS[0]), daemon.folder / "frames")
        load = ("bench", frames, "--cameras", 16, "--seconds", 4)
        figures["p99 of 16 cameras"] = daemon.run(*load)[0]["p99_ms"]
        with ThreadPoolExecutor(1) as pool:
            cameras = pool.submit(daemon.run, *load)
            daemon.run("import", PEOPLE[0].parent, "--face", "center", "--force", check=False)
            figures["the same during an import"] = cameras.result()[0]["p99_ms"]
        return figures | {"peak megabytes": daemon.peak_megabytes()}


def few_and_many() -> bool:
    few, many = measure(100), measure(100_000)
    print_sizes(few, many, ("100", "100,000"))
    enrols = all(many[name] <= 2 * few[name] for name in ENROLMENTS)
    return enrols and many["rlrc serve, to start"] <= START_MILLIS and many["peak megabytes"] <= MEGABYTES


def million() -> bool:
    timed, peer_millis = Stopwatch(), faiss_micros_at_100_000() / 1e3
    with Daemon() as daemon:
        restore_people(daemon, 10_000)
        daemon.stop()
        with database(daemon) as db:
            multiply_people(db, 100)
        timed("rlrc serve, to start", daemon.start)
        api = Api(daemon)
        for number in range(ROUNDS):
            one_of_each(api, timed, number)
        metrics, series = daemon.metrics(), 'rlrc_stage_duration_seconds_%s{stage="classify"}'
        search = 1e3 * metrics[series % "sum"] / metrics[series % "count"]
        figures = timed.medians() | {"one search": search, "peak megabytes": daemon.peak_megabytes()}
    for name, figure in (figures | {"FAISS among 100,000": peer_millis}).items():
        print(f"{name:34} {figure:9.1f}")
    targets = {
        "rlrc serve, to start": START_MILLIS,
        "peak megabytes": MEGABYTES,
        "one search": SEARCH_SHARE * peer_millis,
    }
    scales = all(figures[name] <= 10 * target for name, target in targets.items())
    return scales and all(figures[name] < 50 for name in ENROLMENTS)


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            sys.exit(not few_and_many())
        case ["million"]:
            sys.exit(not million())
        case _:
            sys.exit(__doc__)
