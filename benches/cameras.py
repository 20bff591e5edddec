"""Live cameras at 640x480 and 10 frames a second, with the load generator on the same machine.

Usage: cameras.py [COUNT...]. Without counts, it raises the load until it no longer holds, and then doubles
it. It exits with status 1 if fewer than 150 cameras hold, or if twice the most that hold get under 90% of
the peak of results a second.
"""

import sys
from pathlib import Path
from typing import Any

from harness import Daemon, signer_folders

TARGET = 150
STEP = 1.15
OVERLOADED_SHARE = 0.9
SECONDS = 6


def load(daemon: Daemon, clips: list[Path], cameras: int) -> dict[str, Any]:
    """Runs that many cameras, and prints and returns the figures."""
    before = daemon.metrics()
    figures: dict[str, Any] = daemon.run("bench", *clips, "--cameras", cameras, "--seconds", SECONDS)[0]
    grown = {series: value - before.get(series, 0) for series, value in daemon.metrics().items()}
    named = grown['rlrc_faces_total{outcome="known"}'] / grown["rlrc_frames_processed_total"]
    row = (
        "{cameras:7}  {frames_per_second:9.0f}  {cpu_ms_per_frame:6.2f}  {p50_ms:6.1f}  {p99_ms:6.1f}"
        "  {dropped:7.1%}  {evenness:8.2f}  {memory_mb:4.0f}  {named:5.0%}  {holds}"
    )
    print(row.format(**figures, named=named), flush=True)
    return figures


def meets_targets(daemon: Daemon, clips: list[Path]) -> bool:
    # The load goes up from the target while it holds, or down until it does.
    runs = [load(daemon, clips, TARGET)]
    while runs[-1]["holds"] == runs[0]["holds"] and runs[-1]["cameras"] > TARGET / 3:
        runs.append(
            load(daemon, clips, round(runs[-1]["cameras"] * (STEP if runs[0]["holds"] else 1 / STEP)))
        )
    most = max((run["cameras"] for run in runs if run["holds"]), default=0)
    if not most:
        return False
    runs += [load(daemon, clips, round(most * factor)) for factor in (1.5, 2)]
    share = float(runs[-1]["frames_per_second"] / max(run["frames_per_second"] for run in runs))
    print(f"{most} cameras hold (at least {TARGET})")
    print(f"twice as many get {share:.0%} of the peak of results (at least {OVERLOADED_SHARE:.0%})")
    return most >= TARGET and share >= OVERLOADED_SHARE


def main(counts: list[str]) -> int:
    with Daemon() as daemon:
        daemon.enroll_signers()
        clips = list(signer_folders(daemon.folder).values())
        print("cameras  results/s  CPU ms  p50 ms  p99 ms  dropped  evenness    MB  named  holds")
        for count in counts:
            load(daemon, clips, int(count))
        return 0 if counts or meets_targets(daemon, clips) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
