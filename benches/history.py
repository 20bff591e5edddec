"""What stored visits cost. Usage: history.py queries | calls | frames [OTHER_RLRC]

queries: pages and attendance among a million visits, in SQLite. Exits with status 1 if a page takes 50 ms,
    or a month's attendance a second.
calls: every call on visits and corrections, on a small site and on one of 100,000 people and a million visits.
    Exits with status 1 if one takes a quarter of a second, or deleting a person keeps another change waiting so long.
frames: the daemon's CPU a frame from live cameras, beside a daemon that stores no visits. That one is
    OTHER_RLRC if given. Exits with status 1 if storing adds over 5%.
"""

import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import cv2
from harness import RLRC, SIGNERS, Api, Daemon, Stopwatch, print_sizes, video_frames
from sites import DAYS, MICROS, UNKNOWN_EVERY, add_visits, database, multiply_people, restore_people

END = datetime.now(UTC) - timedelta(hours=2)
START = END - timedelta(days=DAYS)
ROUNDS = 5
WAIT = "another change, during that"


def prepare(daemon: Daemon, visits: int, people: int, copies: int = 1) -> Api:
    """Fills a daemon with visits and `copies` times so many people, of whom one is the first signer."""
    restore_people(daemon, people - 1)
    daemon.run("enroll", "signer", SIGNERS[0], "--face", "largest")
    daemon.run("history", "retention", "--max-age", "1y")
    daemon.stop()
    with database(daemon) as db:
        multiply_people(db, copies)
        add_visits(db, visits, int(START.timestamp()) * MICROS)
    daemon.start()
    return Api(daemon)


def photo_search() -> dict[str, Any]:
    photo = cv2.imencode(".jpg", video_frames(SIGNERS[1])[10])[1].tobytes()
    return {"image": {"encoded": photo}, "face": "FACE_CHOICE_LARGEST"}


def millis(call: Callable[[], object], rounds: int) -> list[float]:
    def once() -> float:
        began = time.perf_counter()
        call()
        return (time.perf_counter() - began) * 1e3

    return [once() for _ in range(rounds)]


def queries() -> bool:
    with Daemon() as daemon:
        api, search = prepare(daemon, 1_000_000, 1_000), photo_search()
        # The first search waits until the daemon has read its strangers.
        assert api.call("SearchVisits", **search).visits
        middle = int(START.timestamp()) + DAYS * 43_200
        spans: dict[str, dict[str, Any]] = {
            "latest": {},
            "deep page": {"page_token": f"{middle * MICROS}-1"},
            "one minute": {"since": {"seconds": middle}, "until": {"seconds": middle + 60}},
        }
        filters: dict[str, dict[str, Any]] = {
            "all": {},
            "person": {"subject": "signer"},
            "camera": {"camera": "camera-3"},
            "no such camera": {"camera": "attic"},
            "person, camera": {"subject": "signer", "camera": "camera-3"},
            "unknown": {"outcome": "VISIT_OUTCOME_UNKNOWN"},
            "unknown, camera": {"outcome": "VISIT_OUTCOME_UNKNOWN", "camera": "camera-3"},
            "spoof": {"outcome": "VISIT_OUTCOME_SPOOF"},
            "stranger": {"group": UNKNOWN_EVERY},
            "photo": {},
        }
        print(f"{'median / longest, ms':22}", *(f"{span:>14}" for span in spans))
        slowest = 0.0
        for name, chosen in filters.items():
            method, extra = ("SearchVisits", search) if name == "photo" else ("ListVisits", {})
            calls = [chosen | span for span in spans.values()]
            times = [millis(partial(api.call, method, query=query, **extra), 7) for query in calls]
            print(f"{name:22}", *(f"{statistics.median(t):7.1f} /{max(t):5.1f}" for t in times))
            slowest = max(slowest, *map(statistics.median, times))

        def attendance() -> int:
            days = {"first_day": str(START.date()), "last_day": str(END.date()), "time_zone": "Europe/Berlin"}
            rows, token = 0, ""
            while True:
                page = api.call("ListAttendance", page_token=token, **days)
                rows, token = rows + len(page.rows), page.next_page_token
                if not token:
                    return rows

        month = statistics.median(millis(attendance, 3))
        print(f"attendance: {attendance()} rows in {month:.0f} ms")
    return slowest < 50 and month < 1000


def longest_wait(api: Api, work: Callable[[], object]) -> float:
    """The milliseconds that the slowest of a run of small changes takes while `work` is done."""
    waits: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        while not (waits and working.done()):
            waits += millis(partial(api.call, "SetStrangerRate"), 1)
            time.sleep(0.01)
        working.result()
    return max(waits)


def time_calls(visits: int, people: int, copies: int) -> dict[str, float]:
    timed, search = Stopwatch(), photo_search()
    with Daemon() as daemon:
        api = prepare(daemon, visits, people, copies)
        call, day = partial(timed.call, api), str((END - timedelta(days=1)).date())
        # Only a visit that a camera made has a crop, which a correction needs.
        daemon.run("stream", SIGNERS[1], "--camera", "door")
        seen = api.call("ListVisits", query={"camera": "door"}).visits[0].id
        for number in range(ROUNDS):
            call("ListVisits")
            call("SearchVisits", **search)
            call("ListVisits", " that are unknown", query={"outcome": "VISIT_OUTCOME_UNKNOWN"})
            call("ListStrangers")
            call("DescribeHistory")
            call("ListSightings")
            call("ListAttendance", " for a day", first_day=day, last_day=day, time_zone="Europe/Berlin")
            call("GetRetention")
            call("SetRetention", max_age={"seconds": (100 + number) * 86_400})
            call("NameVisits", subject="signer", visit_ids=[seen])
            correction = call("RejectSighting", sighting_id=seen).correction.id
            call("ListCorrections", subject="signer")
            call("UndoCorrection", subject="signer", correction_id=correction)
            call("EnrollSightings", subject="signer", sighting_ids=[seen])
            call("DeleteVisits", visit_ids=[UNKNOWN_EVERY * (number + 1)])
            first, second = f"Person {2 * number:06}", f"Person {2 * number + 1:06}"
            call("MergeSubjects", subject=first, into_subject=second, force=True)
            wait = longest_wait(api, partial(call, "DeleteSubject", subject=second))
            timed.times[WAIT].append(wait)
    return timed.medians()


def calls() -> bool:
    small, large = time_calls(1_000, 100, 1), time_calls(1_000_000, 1_000, 100)
    print_sizes(small, large, ("small", "large"))
    return all(figure < 250 for name, figure in large.items() if name != "DeleteSubject")


def live_millis(daemon: Daemon) -> float:
    """The daemon's CPU time a frame, for two live cameras with a face always in view."""
    before = daemon.metrics()
    daemon.run("bench", SIGNERS[1], SIGNERS[-1], "--cameras", 2, "--seconds", 12, check=False)
    rise = {series: value - before.get(series, 0) for series, value in daemon.metrics().items()}
    return rise["process_cpu_seconds_total"] * 1e3 / rise["rlrc_frames_processed_total"]


def frames(other: Path = RLRC) -> bool:
    with Daemon() as storing, Daemon("--sightings", "0", program=other) as bare, ThreadPoolExecutor() as pool:
        for daemon in (storing, bare):
            daemon.run("enroll", "signer", SIGNERS[0], "--face", "largest")
        # Both run at once, so that the machine's moods fall on them alike.
        turns = [list(pool.map(live_millis, (storing, bare))) for _ in range(3)]
        print(f"{len(storing.run('history'))} visits were stored")
    for with_visits, without in turns:
        print(
            f"{with_visits:.2f} ms a frame with visits, {without:.2f} without: {with_visits / without:.3f} times"
        )
    return statistics.median(with_visits / without for with_visits, without in turns) <= 1.05


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["queries"]:
            sys.exit(not queries())
        case ["calls"]:
            sys.exit(not calls())
        case ["frames", *other] if len(other) < 2:
            sys.exit(not frames(*map(Path, other)))
        case _:
            sys.exit(__doc__)
