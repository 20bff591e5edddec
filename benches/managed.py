"""A managed 1080p camera's CPU, beside the same camera through `rlrc stream` and the daemon together.

Both run at once on the same RTSP stream, so that the machine's noise falls on both. It fails if the managed
camera costs more. Needs ffmpeg and mediamtx.
"""

import time
from contextlib import ExitStack
from pathlib import Path

from harness import RLRC, Api, Daemon
from video import SCENES, SETTLING_SECONDS, clip, rtsp_server, running

SCENE = "face-always"
LOOPS = 3


def thread_seconds(pid: int) -> float:
    """The CPU time of a process's threads, which the scheduler counts in nanoseconds."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def totals(daemon: Daemon, *others: int) -> tuple[float, float, float]:
    """CPU seconds, frames received and faces named, so far."""
    seconds = Api(daemon).call("GetUsage").cpu_seconds + sum(map(thread_seconds, others))
    metrics = daemon.metrics()
    return seconds, metrics["rlrc_frames_received_total"], metrics['rlrc_faces_total{outcome="known"}']


def main() -> None:
    with Daemon() as managing, Daemon() as listening, ExitStack() as stack:
        for daemon in (managing, listening):
            daemon.enroll_signers()
        url = stack.enter_context(rtsp_server(clip(SCENE), managing.folder))
        managing.run("cameras", "add", "door", url)
        streamer = stack.enter_context(running([str(RLRC), "stream", "--quiet", url], listening.environment))
        time.sleep(SETTLING_SECONDS)
        before = totals(managing), totals(listening, streamer)
        time.sleep(LOOPS * SCENES[SCENE].seconds)
        after = totals(managing), totals(listening, streamer)

    costs = []
    for label, start, end in zip(("managed", "rlrc stream and the daemon"), before, after, strict=True):
        seconds, frames, named = (late - early for early, late in zip(start, end, strict=True))
        costs.append(seconds / frames)
        print(
            f"{label}: {costs[-1] * 1e3:.2f} ms of CPU a frame, {frames:.0f} frames, {named:.0f} faces named"
        )
    print(f"ratio: {costs[0] / costs[1]:.3f}")
    if costs[0] > costs[1]:
        raise SystemExit("the managed camera costs more")


if __name__ == "__main__":
    main()
