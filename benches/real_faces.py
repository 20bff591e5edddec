"""Embeddings of real photos, to mix among made-up people. They are computed once for each network."""

import hashlib
import os
import pickle
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from harness import DATA, ROOT
from numpy.typing import NDArray
from peers import SameModels

Singles = NDArray[np.float32]
# For each folder of photos, the embeddings of each person in it, one a row.
Faces = dict[str, dict[str, Singles]]

FOLDERS = [
    *(f"lfw/{part}" for part in ["enroll", "probes", "strangers"]),
    *(f"cfp/{part}" for part in ["enroll", "profiles", "stranger-profiles"]),
    *(f"masks/{part}" for part in ["enroll", "probes"]),
]
# LFW's probes again, at a fifth of their size and a quarter of their brightness.
DIM = "lfw/probes, small and dim"

models = cache(SameModels)


def embed(folder: str, photo: Path) -> Singles | None:
    """The unit-length embedding of the face nearest to the middle, if there is a face."""
    # The detector misses a face that fills the picture.
    frame = cv2.copyMakeBorder(cv2.imread(str(photo)), 16, 16, 16, 16, cv2.BORDER_CONSTANT)
    middle = np.array(frame.shape[1::-1]) / 2
    faces = sorted(models().detect(frame), key=lambda marks: float(np.linalg.norm(marks.mean(0) - middle)))
    if not faces:
        return None
    if folder == DIM:
        small = cv2.resize(frame, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)
        frame = cv2.resize(small // 4, frame.shape[1::-1])
    embedding: Singles = models().embed(frame, faces[0]).ravel()
    return embedding / np.linalg.norm(embedding)


def real_faces() -> Faces:
    network = Path(os.environ["RLRC_MODELS_DIR"], "default/embedding.onnx").read_bytes()
    saved = ROOT / f"target/cache/real-faces-{hashlib.sha256(network).hexdigest()[:12]}"
    if not saved.exists():
        sources = {folder: folder for folder in FOLDERS} | {DIM: "lfw/probes"}
        photos = [
            (name, photo) for name in sources for photo in sorted(DATA.glob(f"{sources[name]}/**/*.jpg"))
        ]
        rows: dict[str, dict[str, list[Singles]]] = {name: defaultdict(list) for name in sources}
        with ProcessPoolExecutor() as pool:
            embeddings = pool.map(embed, *zip(*photos, strict=True), chunksize=50)
            for (name, photo), embedding in zip(photos, embeddings, strict=True):
                if embedding is not None:
                    rows[name][photo.relative_to(DATA / sources[name]).parts[0]].append(embedding)
        faces = {name: {person: np.stack(own) for person, own in rows[name].items()} for name in rows}
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_bytes(pickle.dumps(faces))
    loaded: Faces = pickle.loads(saved.read_bytes())
    return loaded
