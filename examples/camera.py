"""A camera for rlrc: streams JPEG files to the daemon and prints who is in each.

    pip install grpcio grpcio-reflection
    RLRC_TOKEN=... python camera.py frames/*.jpg

RLRC_SERVER gives the daemon's address. For an https address, RLRC_CA_CERT names the certificate to trust,
and RLRC_CLIENT_CERT and RLRC_CLIENT_KEY the one to show. For a real camera, use DELIVERY_LIVE.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

SERVICE = "rlrc.v1.RecognitionService"
FRAME_MICROS = 100_000


def requests(camera: str, jpegs: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """The set-up message, and then one message a frame."""
    yield {"setup": {"camera": camera, "delivery": "DELIVERY_COMPLETE"}}
    for index, jpeg in enumerate(jpegs):
        yield {"frame": {"id": index, "timestamp_micros": index * FRAME_MICROS, "image": {"encoded": jpeg}}}


def file_named_by(variable: str) -> bytes | None:
    path = os.environ.get(variable)
    return Path(path).read_bytes() if path else None


def connect(server: str) -> grpc.Channel:
    address = urlsplit(server)
    if address.scheme != "https":
        return grpc.insecure_channel(address.netloc)
    files = map(file_named_by, ["RLRC_CA_CERT", "RLRC_CLIENT_KEY", "RLRC_CLIENT_CERT"])
    return grpc.secure_channel(address.netloc, grpc.ssl_channel_credentials(*files))


def recognize_call(channel: grpc.Channel) -> Any:
    """The Recognize call. The daemon describes its own messages, so no proto files are needed."""
    described = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
    method = described.FindServiceByName(SERVICE).methods_by_name["Recognize"]
    request, response = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
    return channel.stream_stream(
        f"/{SERVICE}/Recognize",
        request_serializer=lambda fields: request(**fields).SerializeToString(),
        response_deserializer=response.FromString,
    )


def main(files: list[str]) -> None:
    token = [("authorization", f"Bearer {os.environ['RLRC_TOKEN']}")]
    jpegs = (Path(file).read_bytes() for file in files)
    with connect(os.environ.get("RLRC_SERVER", "http://127.0.0.1:50051")) as channel:
        for result in recognize_call(channel)(requests("example", jpegs), metadata=token):
            # A face has a subject only when it is known.
            names = ", ".join(face.subject or "?" for face in result.faces)
            print(f"frame {result.frame_id}: {result.error.message or names}")


if __name__ == "__main__":
    if len(sys.argv) < 2 or "RLRC_TOKEN" not in os.environ:
        sys.exit(__doc__)
    try:
        main(sys.argv[1:])
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
