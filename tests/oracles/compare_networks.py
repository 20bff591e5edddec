"""Prints the largest difference between two ONNX networks' outputs on pictures shrunk to 80x80.

Usage: compare_networks.py NETWORK NETWORK PICTURE...
"""

import sys

import numpy as np
import onnxruntime
from PIL import Image

sessions = [onnxruntime.InferenceSession(path) for path in sys.argv[1:3]]
differences = []
for path in sys.argv[3:]:
    picture = Image.open(path).convert("RGB").resize((80, 80), Image.Resampling.NEAREST)
    planes = np.asarray(picture, np.float32).transpose(2, 0, 1)[None, ::-1].copy()
    first, second = (session.run(None, {session.get_inputs()[0].name: planes})[0] for session in sessions)
    differences.append(np.abs(first - second).max())
print(float(np.max(differences)))
