"""Streams and stills from small to large, beside peers on the same pictures, in CPU time.

Exits with status 1 if a frame with 20 moving faces takes over a tenth of the same-models loop.
"""

import sys
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from frames import AS_A_CAMERA, daemon_millis, peer_millis
from harness import DATA, SIGNERS, Daemon, video_frames, write_jpegs
from peers import SameModels, decode, face_recognition_defaults

IMPORTED = DATA / "lfw/enroll"
CROWD = "1080p, 20 faces"
CROWD_SHARE = 0.1


def crowd(clips: list[list[Any]]) -> list[Any]:
    """1080p frames with 20 signers side by side, each moving."""
    length = min(map(len, clips))
    tiles = [[frame[:270, 128:512] for frame in clips[place % len(clips)][:length]] for place in range(20)]
    return [
        np.vstack([np.hstack([tile[index] for tile in tiles[row : row + 5]]) for row in range(0, 20, 5)])
        for index in range(length)
    ]


def widened(frame: Any, width: int, height: int) -> Any:
    """The upper part of a frame, enlarged."""
    return cv2.resize(frame[: frame.shape[1] * height // width], (width, height))


def streams(daemon: Daemon, folders: dict[str, Path]) -> dict[str, float]:
    """Prints each folder's cost, and returns it as a share of the loop's."""
    loop, shares = SameModels(), {}
    print("a frame of a stream          rlrc   same-models loop   decoding alone")
    for label, folder in folders.items():
        ours, peer = daemon_millis(daemon, [folder], *AS_A_CAMERA), peer_millis(loop, [folder], 15)
        shares[label] = ours / peer
        print(
            f"{label:22} {ours:7.2f} ms {peer:9.0f} ms {peer / ours:4.0f}x {peer_millis(decode, [folder], 5):13.2f} ms"
        )
    return shares


def stills(daemon: Daemon, photos: dict[str, Path]) -> None:
    print("identify                     rlrc   face_recognition   faces")
    for label, photo in photos.items():
        daemon.run("identify", photo, photo)
        began = daemon.cpu_seconds()
        faces = len(daemon.run("identify", *[photo] * 4)[0]["faces"])
        ours = (daemon.cpu_seconds() - began) * 1e3 / 4
        began = time.process_time()
        theirs = len(face_recognition_defaults(photo.read_bytes()))
        peer = (time.process_time() - began) * 1e3
        print(f"{label:22} {ours:7.0f} ms {peer:9.0f} ms {peer / ours:4.0f}x   {faces} and {theirs}")


def main() -> int:
    clips = [video_frames(clip) for clip in SIGNERS[::2]]
    with Daemon() as daemon:
        began, cpu = time.perf_counter(), daemon.cpu_seconds()
        photos = len(daemon.run("import", IMPORTED, "--face", "center", check=False))
        wall, cpu = time.perf_counter() - began, daemon.cpu_seconds() - cpu
        print(f"import: {photos / wall:.0f} photos a second, on {cpu / wall:.1f} cores")
        daemon.enroll_signers()
        sets = {
            "1080p": [widened(frame, 1920, 1080) for frame in clips[0]],
            "4K": [widened(frame, 3840, 2160) for frame in clips[0]],
            CROWD: crowd(clips),
        }
        folders = {label: write_jpegs(frames, daemon.folder / label) for label, frames in sets.items()}
        share = streams(daemon, folders)[CROWD]
        large = write_jpegs([widened(clips[0][0], 8000, 6000)], daemon.folder / "large")
        firsts = {
            label: min(folder.iterdir()) for label, folder in (folders | {"48 megapixels": large}).items()
        }
        stills(daemon, {"250x250": min(IMPORTED.glob("*/*"))} | firsts)
    print(f"{CROWD} / same-models loop: {share:.3f} (at most {CROWD_SHARE})")
    return 0 if share <= CROWD_SHARE else 1


if __name__ == "__main__":
    sys.exit(main())
