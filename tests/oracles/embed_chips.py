"""Prints an ONNX network's embedding of each 112x112 picture, one JSON list a line.

Usage: embed_chips.py NETWORK PICTURE...
"""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image

session = onnxruntime.InferenceSession(sys.argv[1])
for path in sys.argv[2:]:
    planes = np.asarray(Image.open(path).convert("RGB"), np.float32).transpose(2, 0, 1)
    (output,) = session.run(None, {session.get_inputs()[0].name: (planes[None] - 127.5) / 127.5})
    print(json.dumps(output[0].tolist()))
