"""The CPU time of a 640x480 JPEG frame: the whole daemon's, beside its peers' on the same frames.

Exits with status 1 if the daemon, with a live camera's liveness check, takes over a twelfth of the
same-models loop or over 0.75 ms; over 0.4 of the loop with --every-frame; or over 1.5 times decoding
alone on an unchanging scene; or if the liveness check adds over 15%.
"""

import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import ENROLLED, SIGNERS, Daemon, signer_folders, video_frames, write_jpegs
from peers import SameModels, decode, face_recognition_defaults

ROUNDS = 3
STILL_FRAMES = 600
SENSOR_NOISE = 2.0
# What a frame cost before the pack had MobileFaceNet and the liveness networks, on a Zen 5 core.
MOST_MILLIS = 0.75
# Recordings are not checked by default, but cameras are.
AS_A_CAMERA = ("--liveness", "reject")


def peer_millis(work: Callable[[bytes], object], folders: list[Path], step: int = 1) -> float:
    """The CPU time of `work` on a frame. A peer keeps no state, so every `step`th frame will do."""
    frames = [file.read_bytes() for folder in folders for file in sorted(folder.iterdir())][::step]
    work(frames[0])
    began = time.process_time()
    for frame in frames:
        work(frame)
    return (time.process_time() - began) * 1e3 / len(frames)


def daemon_millis(daemon: Daemon, folders: list[Path], *flags: str) -> float:
    """The daemon's CPU time a frame, with each folder as a stream of its own."""
    began = daemon.cpu_seconds()
    frames = sum(len(daemon.run("stream", folder, "--fps", 30, *flags)) for folder in folders)
    return (daemon.cpu_seconds() - began) * 1e3 / frames


def unchanging(folder: Path) -> Path:
    """One frame with a face in it, over and over, with fresh sensor noise."""
    frame, random = video_frames(SIGNERS[0])[0], np.random.default_rng(1)
    noisy = [(frame + random.normal(0, SENSOR_NOISE, (480, 640, 1))).clip(0, 255) for _ in range(30)]
    return write_jpegs([frame.astype(np.uint8) for frame in noisy] * (STILL_FRAMES // len(noisy)), folder)


def report_names(daemon: Daemon, folders: dict[Path, Path]) -> None:
    """Streams the clips eight at a time, and prints whom they were named as."""
    with ThreadPoolExecutor(8) as pool:
        streams = list(pool.map(lambda folder: daemon.run("stream", folder), folders.values()))
    right = wrong = 0
    for clip, rows in zip(folders, streams, strict=True):
        names = {face["subject"] for row in rows for face in row["faces"]} - {None}
        right += clip.parent.name in names and clip not in ENROLLED.values()
        wrong += bool(names - {clip.parent.name})
    others, peak = len(folders) - len(ENROLLED), daemon.peak_megabytes()
    print(
        f"eight streams at once: {right} of {others} other clips named, {wrong} wrongly; peak {peak:.0f} MB"
    )


def main() -> int:
    with Daemon() as daemon:
        daemon.enroll_signers()
        folders = signer_folders(daemon.folder)
        report_names(daemon, folders)
        clips, still, loop = list(folders.values()), [unchanging(daemon.folder / "still")], SameModels()
        sides: dict[str, Callable[[], float]] = {
            "rlrc": lambda: daemon_millis(daemon, clips, *AS_A_CAMERA),
            "rlrc --liveness off": lambda: daemon_millis(daemon, clips),
            "rlrc --every-frame": lambda: daemon_millis(daemon, clips[::3], "--every-frame", *AS_A_CAMERA),
            "same-models loop": lambda: peer_millis(loop, clips, 5),
            "face_recognition": lambda: peer_millis(face_recognition_defaults, clips, 100),
            "decoding alone": lambda: peer_millis(decode, clips),
            "rlrc, unchanging scene": lambda: daemon_millis(daemon, still, *AS_A_CAMERA),
            "decoding that scene": lambda: peer_millis(decode, still),
        }
        rounds = [{side: measure() for side, measure in sides.items()} for _ in range(ROUNDS)]
    millis = {side: statistics.median(figures[side] for figures in rounds) for side in sides}
    for side, cost in millis.items():
        print(f"{side:24} {cost:6.2f} ms a frame")
    print(f"rlrc: {millis['rlrc']:.2f} ms (at most {MOST_MILLIS})")
    met = millis["rlrc"] <= MOST_MILLIS
    for ours, peer, most in [
        ("rlrc", "same-models loop", 1 / 12),
        ("rlrc", "rlrc --liveness off", 1.15),
        ("rlrc --every-frame", "same-models loop", 0.4),
        ("rlrc, unchanging scene", "decoding that scene", 1.5),
    ]:
        print(f"{ours} / {peer}: {millis[ours] / millis[peer]:.3f} (at most {most:.3f})")
        met &= millis[ours] <= most * millis[peer]
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
