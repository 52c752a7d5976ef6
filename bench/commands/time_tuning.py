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


def _summary(gains: Sequence[Gain], seconds: float, threads: int) -> str:
    text = (
        f"Threads: {threads}. Tuned for {seconds:g} s, with no remembered winners. "
        "A speed-up is the median ratio of paired runs, with its 95% interval.\n"
    )
    if len(gains) > 1:
        mean = statistics.geometric_mean(gain.speedup.median for gain in gains)
        text += f"Their geometric mean is {mean:.3f}x.\n"
    return text


def time_tuning(models: Sequence[Model], seconds: float, method: Method, page: Path | None) -> bool:
    """Writes the page after each model, so it can be stopped early."""
    gains: dict[str, Gain | None] = {}
    heading = f"Measured on: {probe_machine(1).processor}.\n" if page else ""
    shown = summary = ""
    for model in models:
        gains[model.name] = attempt(model.name, partial(measure_gain, model, seconds, method))
        table = markdown_table(HEADER, gains, Gain.cells)
        print(table.removeprefix(shown), end="", flush=True)
        shown = table
        summary = _summary(list(filter(None, gains.values())), seconds, method.threads)
        if page:
            fill_blocks(page, {"tuning": f"{heading}{summary}\n{table}"})
    print(f"\n{summary}")
    return all(gains.values())
