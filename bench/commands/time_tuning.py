"""Each model as it compiles by default, against the same after --tune."""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.accuracy import model_error, tolerance_for
from bench.engines import GRAPHWELD, compile_model, fixed_shapes
from bench.errors import BenchError
from bench.machine import probe_machine
from bench.models import Model, load_arrays
from bench.page import fill_blocks
from bench.ratios import Ratio, speedup
from bench.report import attempt, markdown_table
from bench.timing import Method, alternate_runs
from bench.worker import load_graphweld

HEADER = ["Model", "Untuned ms", "Tuned ms", "Speed-up"]


@dataclass(frozen=True)
class Gain:
    untuned_ms: float
    tuned_ms: float
    speedup: Ratio

    def cells(self) -> list[str]:
        return [f"{self.untuned_ms:.4g}", f"{self.tuned_ms:.4g}", str(self.speedup)]


def _compile_tuned(model: Model, weld: Path, seconds: float, threads: int) -> None:
    """The cache is new, so no winner is remembered. The tuner's report reaches standard error."""
    words = [GRAPHWELD, "compile", model.source, "-o", weld, *fixed_shapes(model)]
    words += ["--tune", str(seconds), "--threads", str(threads)]
    environment = os.environ | {"GRAPHWELD_CACHE_DIR": str(weld.parent / "cache")}
    if status := subprocess.run(list(map(str, words)), env=environment, check=False).returncode:
        raise BenchError(f"tuning ended with status {status}")
    os.sync()  # As after any compile.


def measure_gain(model: Model, seconds: float, method: Method) -> Gain:
    inputs = load_arrays(model.inputs)
    with tempfile.TemporaryDirectory() as folder:
        welds = {name: Path(folder) / f"{name}.weld" for name in ("untuned", "tuned")}
        compile_model(model, welds["untuned"], fixed_shapes(model))
        _compile_tuned(model, welds["tuned"], seconds, method.threads)
        runs = {name: load_graphweld(weld, inputs, method.threads) for name, weld in welds.items()}
        for name, run in runs.items():
            if model_error(model, run(), load_arrays(model.expected)) > tolerance_for(model):
                raise BenchError(f"the {name} program's outputs are wrong")
        untuned, tuned = alternate_runs(runs, method).values()
    return Gain(statistics.median(untuned), statistics.median(tuned), speedup(tuned, untuned))


def time_tuning(models: Sequence[Model], seconds: float, method: Method, page: Path | None) -> bool:
    gains: dict[str, Gain | None] = {}
    shown = ""
    for model in models:
        gains[model.name] = attempt(model.name, partial(measure_gain, model, seconds, method))
        table = markdown_table(HEADER, gains, Gain.cells)
        print(table.removeprefix(shown), end="", flush=True)
        shown = table
    summary = (
        f"Threads: {method.threads}. Tuned for {seconds:g} s, with no remembered winners. "
        "A speed-up is the median ratio of paired runs, with its 95% interval.\n"
    )
    ratios = [gain.speedup.median for gain in gains.values() if gain]
    if len(ratios) > 1:
        summary += f"Their geometric mean is {statistics.geometric_mean(ratios):.3f}x.\n"
    print(f"\n{summary}")
    if page:
        fill_blocks(
            page, {"tuning": f"Measured on: {probe_machine(1).processor}.\n{summary}\n{shown}"}
        )
    return len(ratios) == len(gains)
