"""Export a model as ONNX, and run it with onnxruntime alone."""

from pathlib import Path

import numpy as np
import onnxruntime

from rsvr.core.formats.onnx import to_onnx
from rsvr.core.options import FitOptions
from rsvr.core.tables import read_table
from rsvr.core.training import train

table = read_table((Path(__file__).parent / "data/pump.csv").read_bytes())
graph = to_onnx(train(table, FitOptions(target="power_kw")).model)

# One [n, 1] input for each feature, under the feature's name.
session = onnxruntime.InferenceSession(graph)
(predictions,) = session.run(["predictions"], {"flow": np.array([[30.0], [80.0]])})
print(predictions.ravel())
