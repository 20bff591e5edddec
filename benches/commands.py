"""How soon a command starts: `rlrc subjects list` on a small site. Usage: commands.py [OTHER_RLRC]

The peer is the same program with OpenCV's image and video codecs loaded at its start, as linking them would
do, or else OTHER_RLRC. Exits with status 1 if rlrc takes over half of the peer's time.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

from harness import RLRC, Daemon, Stopwatch
from sites import restore_people

PEOPLE, ROUNDS = 100, 40
CODECS = {"LD_PRELOAD": "libopencv_imgcodecs.so libopencv_videoio.so"}


def main(other: Path | None) -> int:
    timed = Stopwatch()
    programs = {"rlrc": (RLRC, {}), "peer": (other, {}) if other else (RLRC, CODECS)}
    with Daemon() as daemon:
        restore_people(daemon, PEOPLE)
        for _ in range(ROUNDS):
            for name, (program, variables) in programs.items():
                command = [program, "subjects", "list"]
                timed(name, partial(subprocess.check_output, command, env=daemon.environment | variables))
    ours, peer = timed.medians().values()
    print(f"rlrc subjects list: {ours:.0f} ms, and the peer {peer:.0f} ms: {ours / peer:.2f} of its time")
    return 0 if ours <= peer / 2 else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else None))
