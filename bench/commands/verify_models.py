"""Checks each exported model against the reference interpreter, ONNX Runtime and its framework."""

import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from bench.accuracy import model_error, tolerance_for
from bench.engines import (
    GRAPHWELD,
    ONNX_RUNTIME,
    CompileCost,
    compile_model,
    fixed_shapes,
    graphweld,
    peer,
)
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
    tolerance: float
    is_verified: bool
    compile_seconds: float

    @property
    def passed(self) -> bool:
        return self.is_verified and all((error or 0) <= self.tolerance for error in self.errors)

    def cells(self) -> list[str]:
        return [
            "passed" if self.passed else "wrong",
            *("" if error is None else f"{error:.1e}" for error in self.errors),
            f"{self.compile_seconds:.1f}",
        ]


def _has_dynamic_sizes(weld: Path) -> bool:
    inputs = json.loads(output_of(GRAPHWELD, "inspect", weld, "--json"))["inputs"]
    return any(isinstance(size, str) for port in inputs for size in port["shape"])


def _from_reference(weld: Path, model: Model, threads: int) -> tuple[bool, float]:
    options = ["--source", model.source, "--inputs", model.inputs, "--threads", threads, "--json"]
    report = json.loads(output_of(GRAPHWELD, "verify", weld, *options, accept=(0, 1)))
    # JSON can't hold an infinite error, so null stands for it.
    errors = [output["error"] for output in report["outputs"]]
    return report["passed"], max(math.inf if error is None else float(error) for error in errors)


def _fixed_error(model: Model, weld: Path, threads: int) -> float:
    compile_model(model, weld, fixed_shapes(model))
    return model_error(
        model, graphweld(weld, threads).run(model.inputs), load_arrays(model.expected)
    )


def _verify(model: Model, weld: Path, cost: CompileCost, threads: int) -> Verdict:
    ours = graphweld(weld, threads).run(model.inputs)
    peer_error = fixed_error = None
    # In fp16, ONNX Runtime rounds between operators. The expected outputs are its fp32 ones.
    if model.source == model.onnx and model.precision != "fp16":
        peer_error = model_error(model, ours, peer(ONNX_RUNTIME, model, threads).run(model.inputs))
    if _has_dynamic_sizes(weld):
        fixed_error = _fixed_error(model, weld.with_stem("fixed"), threads)
    framework_error = model_error(model, ours, load_arrays(model.expected))
    is_verified, reference_error = _from_reference(weld, model, threads)
    errors = [reference_error, peer_error, framework_error, fixed_error]
    return Verdict(errors, tolerance_for(model), is_verified, cost.seconds)


def _verify_cases(cases: Sequence[Model], threads: int) -> Iterator[Verdict | None]:
    """One compile serves all the cases of a model."""
    with tempfile.TemporaryDirectory() as folder:
        weld = Path(folder) / "model.weld"
        cost = attempt(f"compiling {cases[0].folder.name}", partial(compile_model, cases[0], weld))
        for case in cases:
            yield attempt(case.name, partial(_verify, case, weld, cost, threads)) if cost else None


def verify_models(models: Sequence[Model], threads: int) -> bool:
    verdicts: dict[str, Verdict | None] = {}
    for _, group in groupby(models, lambda model: model.folder):
        cases = list(group)
        names = [case.name for case in cases]
        verdicts.update(zip(names, _verify_cases(cases, threads), strict=True))
    print(markdown_table(HEADER, verdicts, Verdict.cells))
    return all(verdict and verdict.passed for verdict in verdicts.values())
