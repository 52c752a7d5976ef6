"""How each published model compared with ONNX Runtime, and the tables that show it."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from bench.engines import ONNX_RUNTIME, OURS
from bench.published.rules import Rule
from bench.ratios import Ratio, speedup
from bench.report import markdown_table

CHECK_HEADER = ["Result", "Rule", "Limit", "Error", "ONNX Runtime's own"]
SPEED_HEADER = ["Compile s", "graphweld ms", "ONNX Runtime ms", "Speed-up"]


@dataclass(frozen=True)
class Comparison:
    rule: Rule
    compile_seconds: float
    limit: float
    error: float
    own_error: float  # The furthest that ONNX Runtime is from itself.
    rounds_ms: dict[str, list[float]]  # Empty if the outputs are wrong.

    def passed(self) -> bool:
        return self.error <= self.limit

    def speedup(self) -> Ratio:
        return speedup(self.rounds_ms[OURS], self.rounds_ms[ONNX_RUNTIME])

    def speed_cells(self) -> list[str]:
        if not self.passed():
            return [f"{self.compile_seconds:.1f}", "wrong", "", ""]
        times = [f"{statistics.median(self.rounds_ms[name]):.4g}" for name in (OURS, ONNX_RUNTIME)]
        return [f"{self.compile_seconds:.1f}", *times, str(self.speedup())]

    def cells(self) -> list[str]:
        errors = [f"{number:.1e}" for number in (self.limit, self.error, self.own_error)]
        return [
            "passed" if self.passed() else "wrong",
            self.rule.name,
            *errors,
            *self.speed_cells(),
        ]


Inputs = Mapping[str, Comparison | None]  # One model's comparisons, with None for a failure.


def has_passed(inputs: Inputs) -> bool:
    return all(each and each.passed() for each in inputs.values())


def _rows(models: Mapping[str, Inputs]) -> Inputs:
    return {name: each for inputs in models.values() for name, each in inputs.items()}


def full_table(models: Mapping[str, Inputs]) -> str:
    header = ["Model and input", *CHECK_HEADER, *SPEED_HEADER]
    return markdown_table(header, _rows(models), Comparison.cells)


def speed_table(models: Mapping[str, Inputs]) -> str:
    return markdown_table(["Model and input", *SPEED_HEADER], _rows(models), Comparison.speed_cells)


def summary(models: Mapping[str, Inputs]) -> str:
    """Each model counts once, by the geometric mean over its inputs."""
    means = {
        name: statistics.geometric_mean(each.speedup().median for each in inputs.values() if each)
        for name, inputs in models.items()
        if has_passed(inputs)
    }
    text = ""
    if means:
        slowest = min(means, key=means.__getitem__)
        text += (
            f"- The geometric mean over {len(means)} models is "
            f"{statistics.geometric_mean(means.values()):.2f}x.\n"
            f"- The least is that of {slowest}, {means[slowest]:.2f}x.\n"
        )
    if failed := [name for name in models if name not in means]:
        text += f"- These were wrong or failed, and are left out: {', '.join(failed)}.\n"
    return text
