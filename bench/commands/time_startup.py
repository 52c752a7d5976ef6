"""The time and memory that a new process needs for its first result."""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.accuracy import worst_error
from bench.engines import ONNX_RUNTIME, compile_model
from bench.errors import BenchError
from bench.models import Model, load_arrays
from bench.process import output_of
from bench.ratios import speedup
from bench.report import attempt, markdown_table

TOLERANCE = 1e-3
WAYS = {
    ONNX_RUNTIME: "onnxruntime",
    "load": "load",
    "load, weights unchecked": "load-unchecked",
    "compile, from the cache": "compile",
}
COLUMNS = ["Open ms", "Open + first result ms", "Sooner", "Peak memory MB"]


@dataclass(frozen=True)
class Start:
    open_ms: float
    total_ms: float
    peak_bytes: int


def _start(way: str, model: Model, weld: Path, threads: int) -> Start:
    file, outputs = weld if way.startswith("load") else model.onnx, weld.with_name("outputs.npz")
    worker = [sys.executable, "-m", "bench.startup_worker"]
    start = Start(**json.loads(output_of(*worker, way, file, model.inputs, outputs, threads)))
    error = worst_error(load_arrays(outputs), load_arrays(model.expected))
    if not error <= TOLERANCE:
        raise BenchError(f"the outputs of '{way}' are off by {error:.1e}")
    return start


def _table(model: Model, threads: int, rounds: int) -> str:
    starts: dict[str, list[Start]] = {name: [] for name in WAYS}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GRAPHWELD_CACHE_DIR"] = f"{folder}/cache"
        weld = Path(folder) / "model.weld"
        compile_model(model, weld)
        for way in WAYS.values():  # Fills the compile cache and the system's file cache.
            _start(way, model, weld, threads)
        for index in range(rounds):
            first = index % len(WAYS)
            for name in [*WAYS][first:] + [*WAYS][:first]:
                starts[name].append(_start(WAYS[name], model, weld, threads))

    def cells(samples: list[Start]) -> list[str]:
        totals = [start.total_ms for start in samples]
        theirs = [start.total_ms for start in starts[ONNX_RUNTIME]]
        return [
            f"{statistics.median(start.open_ms for start in samples):.0f}",
            f"{statistics.median(totals):.0f}",
            "" if samples is starts[ONNX_RUNTIME] else str(speedup(totals, theirs)),
            f"{max(start.peak_bytes for start in samples) / 1e6:.0f}",
        ]

    return markdown_table([model.name, *COLUMNS], starts, cells)


def time_startup(models: Sequence[Model], threads: int, rounds: int) -> bool:
    tables = [attempt(model.name, partial(_table, model, threads, rounds)) for model in models]
    print(*filter(None, tables), sep="\n")
    return all(tables)
