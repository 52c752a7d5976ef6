"""What was measured of each layer, and the tables that sum it up."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.engines import ONNX_RUNTIME, OURS
from bench.ratios import speedup
from bench.report import markdown_table

ON_PAR = 0.9
HEADER = ["Layer", "Speed-up", "graphweld ms", "ONNX Runtime ms", "Compile s", "Description"]


@dataclass(frozen=True)
class Result:
    name: str  # A drawn layer's number, or a case's name.
    family: str = ""
    description: str = ""
    refusals: int = 0
    failure: str = ""
    compile_seconds: float = 0
    rounds_ms: dict[str, list[float]] = field(default_factory=dict)

    def speedup(self) -> float:
        return speedup(self.rounds_ms[OURS], self.rounds_ms[ONNX_RUNTIME]).median

    def cells(self) -> list[str]:
        if self.failure:
            return [self.failure, "", "", "", self.description]
        times = [f"{statistics.median(self.rounds_ms[name]):.3g}" for name in (OURS, ONNX_RUNTIME)]
        return [_times(self.speedup()), *times, f"{self.compile_seconds:.2f}", self.description]

    def line(self) -> str:
        ratio, ours, theirs, seconds, description = self.cells()
        figures = f"{ratio:>7} {ours:>7} ms against {theirs:>7}, compiled in {seconds} s"
        return f"{self.name:>4} {self.failure or figures}  {self.family} {description}"


def _times(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio >= 0.1 else f"{ratio:.2g}x"


def worst_table(results: Sequence[Result], count: int) -> str:
    """Every failure, and then the `count` layers of least speed-up."""
    failed = [result for result in results if result.failure]
    timed = sorted((result for result in results if not result.failure), key=Result.speedup)
    rows = {result.name: result for result in [*failed, *timed[:count]]}
    return markdown_table(HEADER, rows, Result.cells)


def family_table(results: Sequence[Result]) -> str:
    families: dict[str, list[float]] = {}
    for result in results:
        if not result.failure:
            families.setdefault(result.family, []).append(result.speedup())

    def cells(ratios: list[float]) -> list[str]:
        return [str(len(ratios)), _times(statistics.geometric_mean(ratios)), _times(min(ratios))]

    ordered = sorted(families.items(), key=lambda item: statistics.geometric_mean(item[1]))
    return markdown_table(["Family", "Layers", "Geometric mean", "Least"], dict(ordered), cells)


def summary(results: Sequence[Result]) -> str:
    """A layer that failed has no speed-up to average, but counts as not on par."""
    ratios = [result.speedup() for result in results if not result.failure]
    on_par = sum(ratio >= ON_PAR for ratio in ratios)
    lines = []
    if ratios:
        mean = _times(statistics.geometric_mean(ratios))
        lines += [
            f"The geometric mean of {len(ratios)} speed-ups is {mean}, "
            f"and the least is {_times(min(ratios))}.",
            f"{on_par} of {len(results)} layers ({on_par / len(results):.1%}) "
            f"are at {ON_PAR}x or more.",
        ]
    lines.append(f"Layers that were wrong or failed: {len(results) - len(ratios)}.")
    if refusals := sum(result.refusals for result in results):
        lines.append(f"Draws that ONNX Runtime refused, and that were replaced: {refusals}.")
    return "".join(f"- {line}\n" for line in lines)
