"""What the web console costs. Usage: console.py people|history|frames

people: the time that the People page takes to open among 100,000. Exits with status 1 over a second.
history: the time that History takes to open with a million visits. Exits with status 1 at 300 ms.
frames: the daemon's CPU a frame. Exits with status 1 if a console that has closed leaves it 5% higher.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from frames import daemon_millis
from harness import SIGNERS, Daemon, signer_folders
from sites import restore_people

from history import prepare

PEOPLE, VISITS, VISITORS = 100_000, 1_000_000, 1_000
ROUNDS = 2
LIVE_CAMERAS, LIVE_SECONDS = 2, 5
# Cameras go on making previews for two seconds after the last request for them.
PREVIEWS_LAST = 2.0


def browser(daemon: Daemon, job: str) -> list[str]:
    return ["node", str(Path(__file__).with_suffix(".js")), job, daemon.run("console")[0]["link"]]


def browser_times(daemon: Daemon, job: str) -> dict[str, list[float]]:
    """Prints and returns the milliseconds that each of a job's tasks took, round by round."""
    rounds = [json.loads(line) for line in subprocess.check_output(browser(daemon, job)).splitlines()]
    times = {task: [figures[task] for figures in rounds] for task in rounds[0]}
    for task, millis in times.items():
        print(f"{task:10} median {statistics.median(millis):4.0f} ms, longest {max(millis):4.0f} ms")
    return times


def people() -> bool:
    with Daemon() as daemon:
        restore_people(daemon, PEOPLE)
        return max(browser_times(daemon, "people")["opening"]) < 1000


def history() -> bool:
    with Daemon() as daemon:
        prepare(daemon, VISITS, VISITORS)
        times = browser_times(daemon, "history")
    return all(statistics.median(times[task]) < 300 for task in ["fromBlank", "fromPage"])


@contextmanager
def watching(daemon: Daemon) -> Iterator[None]:
    with subprocess.Popen(browser(daemon, "live"), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
        if not (node.stdout and node.stdout.readline()):
            raise SystemExit("the console did not open")
        yield
    time.sleep(PREVIEWS_LAST)


def live_millis(daemon: Daemon) -> float:
    """The daemon's CPU time a frame, for live cameras at ten frames a second."""
    before = daemon.metrics()
    daemon.run("bench", *SIGNERS[:2], "--cameras", LIVE_CAMERAS, "--seconds", LIVE_SECONDS, check=False)
    rise = {series: value - before.get(series, 0) for series, value in daemon.metrics().items()}
    return rise["process_cpu_seconds_total"] * 1e3 / rise["rlrc_frames_processed_total"]


def frames() -> bool:
    with Daemon() as never, Daemon() as closed, Daemon("--sightings", "0") as bare:
        sides = {"no console ever": never, "console closed": closed, "sightings off": bare}
        for daemon in sides.values():
            daemon.enroll_signers()
        print(f"live, before a console {live_millis(closed):5.2f} ms a frame")
        with watching(closed):
            print(f"live, on the Live page {live_millis(closed):5.2f} ms a frame")
        print(f"live, after it closed  {live_millis(closed):5.2f} ms a frame")
        clips = list(signer_folders(never.folder).values())
        # The daemons take each clip in turn, so that the machine's moods fall on all alike.
        turns = [[daemon_millis(daemon, [clip]) for daemon in sides.values()] for clip in clips * ROUNDS]
    ratios = [statistics.median(turn[side] / turn[0] for turn in turns) for side in range(len(sides))]
    for side, costs, ratio in zip(sides, zip(*turns, strict=True), ratios, strict=True):
        print(f"clips, {side:15} {statistics.mean(costs):5.2f} ms a frame, ratio {ratio:.3f}")
    return ratios[1] <= 1.05


if __name__ == "__main__":
    job = {"people": people, "history": history, "frames": frames}.get(sys.argv[-1])
    sys.exit(__doc__ if job is None else not job())
