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

HEADER = ["Model", "Result", "From the reference", "From ONNX Runtime", "From PyTorch"]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    errors: list[float]

    def cells(self) -> list[str]:
        return ["passed" if self.passed else "wrong", *(f"{error:.1e}" for error in self.errors)]


def _verify(model: Model, threads: int) -> Verdict:
    with tempfile.TemporaryDirectory() as folder:
        weld = Path(folder) / "model.weld"
        compile_model(model, weld, fixed_shapes(model))
        ours = graphweld(weld, threads).run(model.inputs)
        options = ["--source", model.onnx, "--inputs", model.inputs, "--threads", threads, "--json"]
        report = json.loads(output_of(GRAPHWELD, "verify", weld, *options, accept=(0, 1)))

    # JSON can't hold an infinite error, so null stands for it.
    reported = [output["error"] for output in report["outputs"]]
    errors = [
        max(math.inf if error is None else error for error in reported),
        worst_error(ours, peer(ONNX_RUNTIME, model, threads).run(model.inputs)),
        worst_error(ours, load_arrays(model.expected)),
    ]
    return Verdict(report["passed"] and max(errors) <= FP32_TOLERANCE, errors)


def verify_models(models: Sequence[Model], threads: int) -> bool:
    verdicts = {
        model.name: attempt(model.name, partial(_verify, model, threads)) for model in models
    }
    print(markdown_table(HEADER, verdicts, Verdict.cells))
    return all(verdict and verdict.passed for verdict in verdicts.values())
