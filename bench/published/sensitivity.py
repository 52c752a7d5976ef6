"""How far ONNX Runtime's own outputs move when a model is changed by no more than rounding."""

from pathlib import Path

import numpy as np
import onnx
from onnx.numpy_helper import from_array, to_array

NUDGE = 1e-6  # About the rounding error of a long sum in fp32.
# Smaller tensors are settings, such as a resize's scales, and every engine reads them exactly.
FEWEST_WEIGHTS = 16


def write_nudged(model: Path, seed: int, file: Path) -> None:
    """Writes the model with each fp32 weight moved by up to `NUDGE` of its value."""
    generator = np.random.default_rng(seed)
    proto = onnx.load(model)
    for tensor in proto.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) >= FEWEST_WEIGHTS:
            weights = to_array(tensor)
            nudged = weights * generator.uniform(1 - NUDGE, 1 + NUDGE, weights.shape)
            tensor.CopyFrom(from_array(nudged.astype(np.float32), tensor.name))
    onnx.save(proto, file)
