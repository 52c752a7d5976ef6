"""The rate at a large batch against that at batch 1, and of several threads against one."""

import statistics
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from bench.accuracy import model_error, tolerance_for
from bench.engines import compile_model, fixed_shapes
from bench.errors import BenchError
from bench.models import Model, load_arrays, save_arrays
from bench.ratios import speedup
from bench.report import attempt, markdown_table
from bench.timing import Method, alternate_runs
from bench.worker import Run, load_graphweld

BATCHES = {
    "resnet50-torchscript": 64,
    "densenet121-torchscript": 32,
    "inceptionv3-torchscript": 32,
    "inceptionv4-torchscript": 16,
    "resnext101-torchscript": 16,
    "bert-base-dynamic": 8,
    "distilgpt2-cached": 16,
}
HEADER = [
    "Model",
    "Batch",
    "ms for each",
    "ms at batch 1",
    "Rate against batch 1",
    "Against 1 thread",
]


def _batched(model: Model, batch: int, folder: Path) -> Model:
    """The model with its inputs repeated, and with its first axis opened if that is fixed."""
    proto = onnx.load(model.onnx)
    for port in proto.graph.input:
        first = port.type.tensor_type.shape.dim[0]
        first.dim_param = first.dim_param or "batch"
    batched = Model(folder)
    onnx.save(proto, batched.onnx)
    inputs = load_arrays(model.inputs)
    save_arrays(batched.inputs, {name: np.concatenate([x] * batch) for name, x in inputs.items()})
    return batched


def _load(model: Model, weld: Path, threads: int) -> Run:
    if not weld.exists():
        compile_model(model, weld, fixed_shapes(model))
    return load_graphweld(weld, load_arrays(model.inputs), threads)


def _measure(model: Model, method: Method) -> list[str]:
    batch = BATCHES[model.name]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = {
            "many": _load(_batched(model, batch, folder), folder / "many.weld", method.threads),
            "serial": _load(model, folder / "one.weld", 1),
            "one": _load(model, folder / "one.weld", method.threads),
        }
    expected = load_arrays(model.expected)
    last = {key: y[-len(expected[key]) :] for key, y in runs["many"]().items()}
    if model_error(model, last, expected) > tolerance_for(model):
        raise BenchError(f"the outputs are wrong at batch {batch}")
    times = alternate_runs(runs, method)
    each = [ms / batch for ms in times["many"]]
    return [
        str(batch),
        *(f"{statistics.median(samples):.4g}" for samples in (each, times["one"])),
        str(speedup(each, times["one"])),
        str(speedup(times["one"], times["serial"])),
    ]


def time_scaling(models: Sequence[Model], method: Method) -> bool:
    chosen = [model for model in models if model.name in BATCHES]
    rows = {model.name: attempt(model.name, partial(_measure, model, method)) for model in chosen}
    print(markdown_table(HEADER, rows, list))
    return all(rows.values())
