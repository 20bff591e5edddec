"""What the benchmarks share: a daemon of their own, and the signer clips as JPEG frames."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import cv2
import grpc
from google.protobuf.message_factory import GetMessageClass

ROOT = Path(__file__).absolute().parent.parent
RLRC = ROOT / "target/release/rlrc"
DATA = ROOT.parent / "shared/data"
SIGNERS = sorted(DATA.glob("clips/signers/*/*.mkv"))
# The first clip of each signer is enrolled.
ENROLLED = {clip.parent.name: clip for clip in reversed(SIGNERS)}
JPEG_QUALITY = 90


class Daemon:
    """`rlrc serve` on loopback, with a data folder that is deleted afterwards."""

    def __init__(self, *flags: str, program: Path = RLRC) -> None:
        self.flags, self.program = flags, program
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.environment = os.environ | {"RLRC_DATA_DIR": str(self.folder / "data")}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.scratch.cleanup()

    def start(self) -> float:
        """Starts it, and returns the seconds until it listened."""
        began = time.perf_counter()
        addresses = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--log-format", "json"]
        command = [str(self.program), "serve", *addresses, *self.flags]
        self.process = subprocess.Popen(command, env=self.environment, stderr=subprocess.PIPE, text=True)
        for line in self.process.stderr or ():
            if '"listening"' in line:
                ready = json.loads(line)
                self.environment["RLRC_SERVER"], self.http = ready["grpc"], ready["http"]
                return time.perf_counter() - began
            if not line.startswith("{"):
                raise SystemExit(line)
        raise SystemExit("the daemon did not start")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def run(self, *arguments: object, check: bool = True) -> list[Any]:
        """The rows that a command prints with --json."""
        command = [str(RLRC), *map(str, arguments), "--json"]
        printed = subprocess.run(command, env=self.environment, stdout=subprocess.PIPE, check=check).stdout
        return [json.loads(line) for line in printed.splitlines()]

    def metrics(self) -> dict[str, float]:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.http}/metrics") as page:
            samples = [line.rpartition(" ") for line in page.read().decode().splitlines()]
        return {series: float(value) for series, _, value in samples if series and series[0] != "#"}

    def cpu_seconds(self) -> float:
        return self.metrics()["process_cpu_seconds_total"]

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def enroll_signers(self) -> None:
        for name, clip in ENROLLED.items():
            self.run("enroll", name, clip, "--face", "largest")


class Api:
    """A daemon's unary calls, by name, through stock grpcio."""

    def __init__(self, daemon: Daemon, token: str = "") -> None:
        self.token = token or (daemon.folder / "data/admin.token").read_text().strip()
        self.channel = grpc.insecure_channel(daemon.environment["RLRC_SERVER"].removeprefix("http://"))
        # grpcio looks for proto files along the module path.
        sys.path.append(str(ROOT / "proto"))
        files = [grpc.protos(f"rlrc/v1/{file.name}").DESCRIPTOR for file in ROOT.glob("proto/rlrc/v1/*")]
        services = [service for file in files for service in file.services_by_name.values()]
        self.methods = {method.name: method for service in services for method in service.methods}

    def call(self, method_name: str, /, **fields: Any) -> Any:
        method = self.methods[method_name]
        request = GetMessageClass(method.input_type)(**fields).SerializeToString()
        send = self.channel.unary_unary(f"/{method.containing_service.full_name}/{method_name}")
        response = send(request, metadata=[("authorization", f"Bearer {self.token}")])
        return GetMessageClass(method.output_type).FromString(response)


class Stopwatch:
    """Collects the milliseconds that things take, by name."""

    def __init__(self) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)

    def __call__(self, name: str, work: Callable[[], Any]) -> Any:
        began = time.perf_counter()
        result = work()
        self.times[name].append((time.perf_counter() - began) * 1e3)
        return result

    def call(self, api: Api, method: str, label: str = "", /, **fields: Any) -> Any:
        """Times a call, under its method's name and `label`."""
        return self(method + label, lambda: api.call(method, **fields))

    def medians(self) -> dict[str, float]:
        return {name: statistics.median(times) for name, times in self.times.items()}


def print_sizes(small: dict[str, float], large: dict[str, float], sizes: tuple[str, str]) -> None:
    """Prints the figures of a small site beside those of a large one."""
    print(f"{'milliseconds':34} {sizes[0]:>9} {sizes[1]:>9}")
    for name, figure in small.items():
        print(f"{name:34} {figure:9.1f} {large[name]:9.1f}")


def video_frames(clip: Path) -> list[Any]:
    """Every frame of a video, as BGR."""
    capture, frames = cv2.VideoCapture(str(clip)), []
    while (read := capture.read())[0]:
        frames.append(read[1])
    return frames


def write_jpegs(frames: list[Any], folder: Path) -> Path:
    """Writes frames to a new folder, which it returns."""
    folder.mkdir(parents=True)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{index:05}.jpg"), frame, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return folder


def signer_folders(parent: Path) -> dict[Path, Path]:
    """Each signer clip, and a new folder of its frames."""
    return {clip: write_jpegs(video_frames(clip), parent / clip.parent.name / clip.stem) for clip in SIGNERS}
