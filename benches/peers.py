"""What a user would otherwise run on each JPEG frame, on one thread."""

import os
from pathlib import Path
from typing import Any

import cv2
import face_recognition
import numpy as np
import onnxruntime

STRIDES = (8, 16, 32)
CONFIDENT = 0.8
ARCFACE_LANDMARKS = np.array([[38.3, 51.7], [73.5, 51.5], [56.0, 71.7], [41.5, 92.4], [70.7, 92.2]])
cv2.setNumThreads(1)


def decode(jpeg: bytes) -> Any:
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def face_recognition_defaults(jpeg: bytes) -> list[Any]:
    """The embeddings that face_recognition finds with its default settings."""
    return list(face_recognition.face_encodings(cv2.cvtColor(decode(jpeg), cv2.COLOR_BGR2RGB)))


class SameModels:
    """The default pack's detector and network, run on the whole of every frame."""

    def __init__(self) -> None:
        pack = Path(os.environ["RLRC_MODELS_DIR"], "default")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.detector = onnxruntime.InferenceSession(pack / "detector.onnx", options)
        self.network = onnxruntime.InferenceSession(pack / "embedding.onnx", options)

    def __call__(self, jpeg: bytes) -> list[Any]:
        frame = decode(jpeg)
        return [self.embed(frame, landmarks) for landmarks in self.detect(frame)]

    def detect(self, frame: Any) -> list[Any]:
        """The five landmarks of each face."""
        boxes, scores, landmarks = [], [], []
        below, beside = (-side % STRIDES[-1] for side in frame.shape[:2])
        padded = (
            cv2.copyMakeBorder(frame, 0, below, 0, beside, cv2.BORDER_CONSTANT) if below or beside else frame
        )
        heads = self.detector.run(None, {"input": cv2.dnn.blobFromImage(padded)})
        for stride, (head,) in zip(STRIDES, heads, strict=True):
            confidence = ((1 + np.exp(-head[0])) * (1 + np.exp(-head[1]))) ** -0.5
            for row, column in np.argwhere(confidence > CONFIDENT):
                x, y = (head[2:4, row, column] + (column, row)) * stride
                width, height = np.exp(head[4:6, row, column]) * stride
                boxes.append([float(x - width / 2), float(y - height / 2), float(width), float(height)])
                scores.append(float(confidence[row, column]))
                landmarks.append((head[6:16, row, column].reshape(5, 2) + (column, row)) * stride)
        return [landmarks[index] for index in cv2.dnn.NMSBoxes(boxes, scores, CONFIDENT, 0.3)]

    def embed(self, frame: Any, landmarks: Any) -> Any:
        placement, _ = cv2.estimateAffinePartial2D(landmarks, ARCFACE_LANDMARKS, method=cv2.LMEDS)
        chip = cv2.warpAffine(frame, placement, (112, 112))
        blob = cv2.dnn.blobFromImage(chip, 1 / 127.5, mean=(127.5, 127.5, 127.5), swapRB=True)
        return self.network.run(None, {self.network.get_inputs()[0].name: blob})[0]
