"""The CPU time of a 1080p H.264 camera over RTSP, beside FFmpeg's decoding of it. Needs ffmpeg and mediamtx.

Usage: video.py [SCENE...]. Exits with status 1 if a scene costs more than its share of that decoding.
"""

import os
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import DATA, ROOT, SIGNERS, Daemon

FFMPEG = ["ffmpeg", "-nostdin", "-y", "-loglevel", "error"]
RATE = 15
CAMERAS = 6
# A variable bit rate.
ENCODER = "-c:v libx264 -preset veryfast -crf 23 -bf 0 -sc_threshold 0 -pix_fmt yuv420p -an"
CLOCK = (
    "drawtext=font=monospace:fontsize=40:fontcolor=white:borderw=2:x=40:y=30"
    r":text='2027-01-01 %{pts\:gmtime\:0\:%T}'"
)
SETTLING_SECONDS = 7


@dataclass
class Scene:
    """An empty room, and then signers one after another, enlarged. It has sensor noise and a clock."""

    empty_seconds: int
    face_seconds: int
    # The strength of FFmpeg's noise filter. A still frame takes 150 bytes at 2, 800 at 3 and 30,000 at 6.
    noise: int
    # The most that it may cost, as a multiple of decoding.
    target: float | None
    key_frame_seconds: int = 2

    @property
    def seconds(self) -> int:
        return self.empty_seconds + self.face_seconds


SCENES = {
    "empty": Scene(10, 0, 2, 0.35),
    "empty-and-noisy": Scene(10, 0, 3, 0.35),
    "empty-with-rarer-key-frames": Scene(12, 0, 2, 0.35, key_frame_seconds=4),
    "face-an-eighth": Scene(21, 3, 3, 1.0),
    "face-always": Scene(0, 12, 3, 1.3),
    "empty-and-very-noisy": Scene(4, 0, 6, None),
}


def clip(name: str) -> Path:
    path, scene = ROOT / f"target/cache/video/{name}.mp4", SCENES[name]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        sources = [DATA / "clips/scenes/backs-turned.mp4", *SIGNERS[1::2]]
        enlarged = "scale=1920:-2,crop=1920:1080:0:0,setsar=1"
        room = (
            f"[0]trim=end_frame=1,{enlarged},loop=-1:1,setpts=N/10/TB,trim=end={scene.empty_seconds}[room];"
        )
        signers = "".join(f"[{number}]" for number in range(1, len(sources)))
        signers += f"concat=n={len(sources) - 1},fps={RATE},{enlarged}"
        graph = f"{room}{signers}[signers];[room][signers]concat" if scene.empty_seconds else signers
        # An encoder's first group of pictures is unlike the rest, and a camera has no such group every few
        # seconds. So one is added here, and cut off below.
        lead_in = scene.key_frame_seconds
        graph += f",fps={RATE},tpad=start={lead_in * RATE}:start_mode=clone"
        graph += f",noise=alls={scene.noise}:allf=t,{CLOCK}"
        inputs = [word for source in sources for word in ("-i", str(source))]
        draft = path.with_suffix(".draft.mp4")
        output = ["-filter_complex", graph, *ENCODER.split(), "-g", str(lead_in * RATE)]
        output += ["-t", str(lead_in + scene.seconds)]
        subprocess.run([*FFMPEG, *inputs, *output, draft], check=True)
        subprocess.run([*FFMPEG, "-ss", str(lead_in), "-i", draft, "-c", "copy", path], check=True)
        draft.unlink()
    return path


def decoding_seconds(path: Path) -> float:
    """FFmpeg's CPU time for a file on one thread, less the time that it takes to start."""

    def spent(loops: int) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        source = ["-threads", "1", "-stream_loop", str(loops), "-i", str(path)]
        subprocess.run([*FFMPEG, *source, "-f", "null", "-"], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return (spent(3) - spent(0)) / 3


@contextmanager
def running(command: list[str], environment: dict[str, str] | None = None) -> Iterator[int]:
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(0.5)
            yield process.pid
        finally:
            process.kill()


def process_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def rtsp_server(path: Path, folder: Path) -> Iterator[str]:
    """Serves a clip in a loop, and gives its URL. The server's settings are written to `folder`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings, url = folder / "mediamtx.yml", f"rtsp://{address}/clip"
    settings.write_text(
        f"{{rtspAddress: '{address}', rtspTransports: [tcp], rtmp: false, hls: false, webrtc: false,"
        " srt: false, paths: {all_others: }}"
    )
    publish = f"-c copy -f rtsp -rtsp_transport tcp {url}".split()
    with (
        running(["mediamtx", str(settings)]),
        running([*FFMPEG, "-re", "-stream_loop", "-1", "-i", str(path), *publish]),
    ):
        yield url


def measure(path: Path, seconds: int) -> dict[str, float]:
    """How much each metric grows during one loop of a clip, and the CPU time of each process."""
    with Daemon() as daemon, ExitStack() as stack:
        daemon.enroll_signers()
        url = stack.enter_context(rtsp_server(path, daemon.folder))
        for number in range(CAMERAS):
            daemon.run("cameras", "add", f"camera-{number}", url)
        watch = ["-threads", "1", "-rtsp_transport", "tcp", "-i", url, "-f", "null", "-"]
        ffmpeg = stack.enter_context(running([*FFMPEG, "-loglevel", "quiet", *watch]))
        processes = {"daemon": daemon.process.pid, "ffmpeg": ffmpeg}
        readings = []
        for pause in (SETTLING_SECONDS, seconds):
            time.sleep(pause)
            readings.append(
                {name: process_seconds(pid) for name, pid in processes.items()} | daemon.metrics()
            )
    return {series: value - readings[0].get(series, 0) for series, value in readings[1].items()}


def report(name: str) -> bool:
    """Prints a scene's figures, and says whether it meets its target."""
    scene = SCENES[name]
    path, frames = clip(name), RATE * scene.seconds
    decoding, grown = decoding_seconds(path) / frames, measure(path, scene.seconds)
    each = {series: value / grown["rlrc_frames_received_total"] for series, value in grown.items()}
    ours, live = each["daemon"], grown["ffmpeg"] / frames
    named, dropped = each['rlrc_faces_total{outcome="known"}'], each["rlrc_frames_dropped_total"]
    print(
        f"{name}, {path.stat().st_size * 8e-6 / scene.seconds:.1f} Mbit/s: {ours * 1e3:.2f} ms,"
        f" {1 / (ours * RATE):.0f} cameras a core\n"
        f"  {ours / decoding:.2f} of decoding the file ({decoding * 1e3:.2f} ms), at most {scene.target};"
        f" {ours / live:.2f} of FFmpeg on the live camera ({live * 1e3:.2f} ms)\n"
        f"  {each['rlrc_frames_quiet_total']:.0%} quiet, {dropped:.1%} dropped, {named:.0%} named"
    )
    stages = {s.split('"')[1]: v for s, v in each.items() if "stage_duration_seconds_sum" in s}
    print("  stages:", ", ".join(f"{stage} {v * 1e3:.2f}" for stage, v in sorted(stages.items())))
    # A daemon that sees nobody would be cheap.
    watches = named >= 0.7 * scene.face_seconds / scene.seconds
    return watches and (scene.target is None or ours <= scene.target * decoding)


def main() -> int:
    print(f"{CAMERAS} managed cameras at {RATE} frames a second. Times are for one frame.")
    missed = [name for name in sys.argv[1:] or SCENES if not report(name)]
    print("missed:", ", ".join(missed) or "nothing")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
