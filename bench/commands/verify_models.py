"""Checks each exported model against the reference interpreter, ONNX Runtime and PyTorch."""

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
    "From PyTorch",
    "With sizes fixed, from PyTorch",
    "Compile s",
]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    errors: list[float]
    fixed_error: float | None  # None for a model with no dynamic size.
    compile_seconds: float

    def cells(self) -> list[str]:
        return [
            "passed" if self.passed else "wrong",
            *(f"{error:.1e}" for error in self.errors),
            "" if self.fixed_error is None else f"{self.fixed_error:.1e}",
            f"{self.compile_seconds:.1f}",
        ]


def _has_dynamic_sizes(weld: Path) -> bool:
    inputs = json.loads(output_of(GRAPHWELD, "inspect", weld, "--json"))["inputs"]
    return any(isinstance(size, str) for port in inputs for size in port["shape"])


def _reference_error(weld: Path, model: Model, threads: int) -> float:
    options = ["--source", model.onnx, "--inputs", model.inputs, "--threads", threads, "--json"]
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
        errors = [
            _reference_error(weld, model, threads),
            worst_error(ours, peer(ONNX_RUNTIME, model, threads).run(model.inputs)),
            worst_error(ours, expected),
        ]
        fixed_error = None
        if _has_dynamic_sizes(weld):
            compile_model(model, weld, fixed_shapes(model))
            fixed_error = worst_error(graphweld(weld, threads).run(model.inputs), expected)
    passed = max(*errors, fixed_error or 0) <= FP32_TOLERANCE
    return Verdict(passed, errors, fixed_error, cost.seconds)


def verify_models(models: Sequence[Model], threads: int) -> bool:
    verdicts = {
        model.name: attempt(model.name, partial(_verify, model, threads)) for model in models
    }
    print(markdown_table(HEADER, verdicts, Verdict.cells))
    return all(verdict and verdict.passed for verdict in verdicts.values())
