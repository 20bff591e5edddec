"""What each HTTP route adds to the same Identify call over gRPC, on a small photo and a large one.

The routes take turns, and each figure is the median of a route's differences from gRPC in the same round.
Exits with status 1 if a route adds over a millisecond.
"""

import http.client
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from harness import DATA, Api, Daemon

SECONDS_A_PHOTO = 20
IDENTIFY = "/api/rlrc.v1.RecognitionService/Identify"


def photos() -> dict[str, bytes]:
    small = min(min(DATA.glob("lfw/probes/*")).iterdir())
    large = cv2.resize(cv2.imread(str(small)), (4000, 3000))
    # With a sensor's noise, the file is as long as a phone's.
    noisy = (large + np.random.default_rng(1).normal(0, 4, large.shape)).clip(0, 255).astype(np.uint8)
    encoded = cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 92])[1]
    return {"250 pixels": small.read_bytes(), "12 megapixels": encoded.tobytes()}


def routes(daemon: Daemon, photo: bytes) -> dict[str, Callable[[], object]]:
    api, connection = Api(daemon), http.client.HTTPConnection(daemon.http.removeprefix("http://"))

    def post(path: str, body: bytes, content_type: str) -> None:
        headers = {"authorization": f"Bearer {api.token}", "x-api-key": api.token}
        connection.request("POST", path, body, headers | {"content-type": content_type})
        response = connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer

    form = b'--edge\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + photo + b"\r\n--edge--\r\n"
    multipart = "multipart/form-data; boundary=edge"
    return {
        "gRPC": partial(api.call, "Identify", image={"encoded": photo}),
        "raw body": partial(post, IDENTIFY, photo, "image/jpeg"),
        "multipart": partial(post, IDENTIFY, form, multipart),
        "CompreFace": partial(post, "/api/v1/recognition/recognize", form, multipart),
    }


def main() -> int:
    worst = 0.0
    with Daemon() as daemon:
        for person in sorted(DATA.glob("lfw/enroll/*"))[:20]:
            daemon.run("enroll", person.name, min(person.iterdir()), "--face", "center")
        for label, photo in photos().items():
            calls = routes(daemon, photo)
            times: dict[str, list[float]] = {name: [] for name in calls}
            end = time.monotonic() + SECONDS_A_PHOTO
            while time.monotonic() < end:
                for name, call in calls.items():
                    began = time.perf_counter()
                    call()
                    times[name].append((time.perf_counter() - began) * 1e3)
            grpc = times.pop("gRPC")
            print(f"{label}, {len(photo):,} bytes, {len(grpc)} rounds: gRPC {statistics.median(grpc):.2f} ms")
            for name, own in times.items():
                added = statistics.median(a - b for a, b in zip(own, grpc, strict=True))
                print(f"  {name:12} {added:+.2f} ms")
                worst = max(worst, added)
    return 0 if worst <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
