"""Tag a text with ONNX Runtime alone: python onnx_tag.py model.onnx TEXT"""

import json
import sys

import numpy as np
import onnxruntime

path, text = sys.argv[1:]
session = onnxruntime.InferenceSession(path)
names = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
inputs = {"code_points": np.array([list(map(ord, text))], np.int32), "lengths": np.array([len(text)], np.int32)}
words: list[list[str]] = []
for character, label in zip(text, session.run(["labels"], inputs)[0][0] if text else [], strict=True):
    if names[label].startswith("B-"):
        words.append(["", names[label][2:]])
    words[-1][0] += character
print(" ".join(map("/".join, words)))
