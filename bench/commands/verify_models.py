"""Checks each exported model against the reference interpreter, ONNX Runtime and its framework."""

import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.accuracy import FP32_TOLERANCE, worst_error
from bench.engines import GRAPHWELD, ONNX_RUNTIME, compile_model, fixed_shapes, graphweld, peer
from bench.models import Model, load_arrays
from bench.process import output_of
from bench.report import attempt, markdown_table

HEADER = [
    "Model",
    "Result",
    "From the reference",
    "From ONNX Runtime",
    "From the framework",
    "With sizes fixed, from the framework",
    "Compile s",
]


@dataclass(frozen=True)
class Verdict:
    # None where there is nothing to compare: ONNX Runtime can't run a TensorFlow graph, and a
    # model may have no dynamic size to fix.
    errors: list[float | None]
    compile_seconds: float

    @property
    def passed(self) -> bool:
        return all(error is None or error <= FP32_TOLERANCE for error in self.errors)

    def cells(self) -> list[str]:
        return [
            "passed" if self.passed else "wrong",
            *("" if error is None else f"{error:.1e}" for error in self.errors),
            f"{self.compile_seconds:.1f}",
        ]


def _has_dynamic_sizes(weld: Path) -> bool:
    inputs = json.loads(output_of(GRAPHWELD, "inspect", weld, "--json"))["inputs"]
    return any(isinstance(size, str) for port in inputs for size in port["shape"])


def _reference_error(weld: Path, model: Model, threads: int) -> float:
    options = ["--source", model.source, "--inputs", model.inputs, "--threads", threads, "--json"]
    report = json.loads(output_of(GRAPHWELD, "verify", weld, *options, accept=(0, 1)))
    # JSON can't hold an infinite error, so null stands for it.
    errors = [output["error"] for output in report["outputs"]]
    return max(math.inf if error is None else float(error) for error in errors)


def _verify(model: Model, threads: int) -> Verdict:
    expected = load_arrays(model.expected)
    with tempfile.TemporaryDirectory() as folder:
        weld = Path(folder) / "model.weld"
        cost = compile_model(model, weld)
        ours = graphweld(weld, threads).run(model.inputs)
        reference_error = _reference_error(weld, model, threads)
        peer_error = fixed_error = None
        if model.source == model.onnx:
            peer_error = worst_error(ours, peer(ONNX_RUNTIME, model, threads).run(model.inputs))
        if _has_dynamic_sizes(weld):
            compile_model(model, weld, fixed_shapes(model))
            fixed_error = worst_error(graphweld(weld, threads).run(model.inputs), expected)
    errors = [reference_error, peer_error, worst_error(ours, expected), fixed_error]
    return Verdict(errors, cost.seconds)


def verify_models(models: Sequence[Model], threads: int) -> bool:
    verdicts = {
        model.name: attempt(model.name, partial(_verify, model, threads)) for model in models
    }
    print(markdown_table(HEADER, verdicts, Verdict.cells))
    return all(verdict and verdict.passed for verdict in verdicts.values())
