"""Other outputs that ONNX Runtime gives when a model changes by no more than rounding.

They are as right as its usual ones, so they show how near an engine can be asked to come.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array

from bench.models import Arrays, Model, load_arrays, save_arrays
from bench.worker import load_as_published

NUDGED_COPIES = 4
NUDGE = 1e-6  # About the rounding error of a long sum in fp32.
# Smaller tensors are settings, such as a resize's scales, and every engine reads them exactly.
FEWEST_WEIGHTS = 16


def _nudged(file: Path, seed: int) -> bytes:
    """The model with each fp32 weight moved by up to `NUDGE` of its value."""
    generator = np.random.default_rng(seed)
    model = onnx.load(file)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) >= FEWEST_WEIGHTS:
            weights = to_array(tensor)
            nudged = weights * generator.uniform(1 - NUDGE, 1 + NUDGE, weights.shape)
            tensor.CopyFrom(from_array(nudged.astype(np.float32), tensor.name))
    return bytes(model.SerializeToString())


def _with_stft_in_f64(file: Path) -> bytes | None:
    """None if the model has no STFT. ONNX Runtime sorts the nodes itself."""
    model = onnx.load(file)
    transforms = [node for node in model.graph.node if node.op_type == "STFT"]
    for node in transforms:
        result = node.output[0]
        for index, role in ((0, "signal"), (2, "window")):
            narrow, node.input[index] = node.input[index], f"{result}/{role}"
            widen = make_node("Cast", [narrow], [node.input[index]], to=onnx.TensorProto.DOUBLE)
            model.graph.node.append(widen)
        node.output[0] = f"{result}/f64"
        model.graph.node.append(make_node("Cast", node.output, [result], to=onnx.TensorProto.FLOAT))
    return model.SerializeToString() if transforms else None


def save_own_outputs(cases: Sequence[Model], nudge: bool) -> None:
    """The cases are those of one model."""

    def save(name: str, model: Path | bytes, optimise: bool = True) -> None:
        for case in cases:
            run = load_as_published(model, load_arrays(case.inputs), threads=1, optimise=optimise)
            save_arrays(case.inputs.with_name(f"own-{name}.npz"), run())

    file = cases[0].onnx
    save("unoptimised", file, optimise=False)
    if widened := _with_stft_in_f64(file):
        save("f64-stft", widened)
    for seed in range(NUDGED_COPIES if nudge else 0):
        save(f"nudged{seed}", _nudged(file, seed))


def own_outputs(case: Model) -> list[Arrays]:
    return [load_arrays(path) for path in case.inputs.parent.glob("own-*.npz")]
