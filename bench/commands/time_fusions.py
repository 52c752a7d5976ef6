"""Each fusion on against off, on a small graph and on a real model."""

import json
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from bench.accuracy import FP32_TOLERANCE, worst_error
from bench.engines import GRAPHWELD, Engine, compile_model, fixed_shapes, graphweld
from bench.errors import BenchError
from bench.fusion_graphs import SMALL_GRAPHS, write_graph, write_sum
from bench.machine import probe_machine
from bench.models import Model, exported_models
from bench.process import output_of
from bench.ratios import speedup
from bench.report import attempt, markdown_table
from bench.timing import Method, alternate

REAL_MODELS = {
    "prologue": "densenet121-torchscript",
    "epilogue": "mobilenetv2-torchscript",
    "views": "minilm-published",
    "concat": "densenet121-torchscript",
    "reduce": "minilm-published",
    "attention": "minilm-published",
    "chains": "mobilenetv2-torchscript",
}
LONG_CONTEXT_MODEL = "distilgpt2-dynamic"
SUM_LENGTHS = [2**power for power in (14, 15, 16, 17, 24)]
COLUMNS = ["Kernels on", "Kernels off", "ms on", "ms off", "Speed-up"]


@dataclass(frozen=True)
class Variant:
    """A model compiled with some options."""

    engine: Engine
    explanation: dict[str, Any]

    @staticmethod
    def build(model: Model, weld: Path, options: Sequence[str], threads: int) -> "Variant":
        compile_model(model, weld, options)
        explanation = json.loads(output_of(GRAPHWELD, "explain", weld, "--json"))
        return Variant(replace(graphweld(weld, threads), name=weld.stem), explanation)


def compare(model: Model, on: Sequence[str], off: Sequence[str], method: Method) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        variants = [
            Variant.build(model, Path(folder) / name, [*fixed_shapes(model), *more], method.threads)
            for name, more in (("on.weld", on), ("off.weld", off))
        ]
        engines = [variant.engine for variant in variants]
        error = worst_error(*(engine.run(model.inputs) for engine in engines))
        if error > FP32_TOLERANCE:
            raise BenchError(f"the results with the fusion on and off are {error:.1e} apart")
        times = alternate({each.name: (each.file, model.inputs) for each in engines}, method)
    return [
        *(str(len(variant.explanation["kernels"])) for variant in variants),
        *(f"{statistics.median(times[name]):.3g}" for name in ("on", "off")),
        str(speedup(times["on"], times["off"])),
    ]


def small_graph_row(fusion: str, method: Method) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        model = write_graph(Path(folder), SMALL_GRAPHS[fusion])
        return compare(model, [], ["--disable", fusion], method)


def real_model_row(fusion: str, method: Method) -> list[str]:
    [model] = exported_models([REAL_MODELS[fusion]])
    return compare(model, [], ["--disable", fusion], method)


def sum_row(length: int, method: Method) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        model = write_sum(Path(folder), length)
        split = ["--split-reduce-size", str(min(length, 2**16))]
        return compare(model, split, ["--disable", "split-reduce"], method)


def attention_ms(variant: Variant, nodes: set[str], threads: int) -> float:
    """The time of the kernels that do nothing but the work of `nodes`."""
    command = ["perf", variant.engine.file, "--fill", "attention_mask=1", "--threads", threads]
    kernels = json.loads(output_of(GRAPHWELD, *command, "-n", 1, "--kernels", "--json"))["kernels"]
    return sum(kernel["median_ms"] for kernel in kernels if set(kernel["nodes"]) <= nodes)


def long_attention_row(tokens: int, method: Method) -> list[str]:
    [model] = exported_models([LONG_CONTEXT_MODEL])
    with tempfile.TemporaryDirectory() as folder:
        sizes = ["--dim", f"sequence={tokens}"]
        on, off = (
            Variant.build(model, Path(folder) / name, [*sizes, *more], method.threads)
            for name, more in (("on.weld", []), ("off.weld", ["--disable", "attention"]))
        )
        fused = [kernel for kernel in on.explanation["kernels"] if kernel["kind"] == "attention"]
        nodes = {node for kernel in fused for node in kernel["nodes"]}
        rounds = [
            [attention_ms(variant, nodes, method.threads) for variant in (on, off)]
            for _ in range(min(method.rounds, 3))
        ]
    on_ms, off_ms = zip(*rounds, strict=True)
    return [
        *(f"{variant.explanation['scratch_bytes'] / 1e6:.1f}" for variant in (on, off)),
        *(f"{statistics.median(times):.3g}" for times in (on_ms, off_ms)),
        str(speedup(on_ms, off_ms)),
    ]


def time_fusions(method: Method, quick: bool) -> bool:
    print(probe_machine(method.threads).describe(), method.describe(), "", sep="\n")
    tables = [
        (
            ["Fusion, on its small graph", *COLUMNS],
            {name: partial(small_graph_row, name) for name in SMALL_GRAPHS},
        ),
        (
            ["Fusion, on a model", *COLUMNS],
            {f"{name}: {on}": partial(real_model_row, name) for name, on in REAL_MODELS.items()},
        ),
        (
            ["Elements summed to one", *COLUMNS],
            {f"{length:,}": partial(sum_row, length) for length in SUM_LENGTHS},
        ),
    ]
    if not quick:
        header = ["DistilGPT-2's tokens", "Scratch MB on", "Scratch MB off", *COLUMNS[2:]]
        lengths = (256, 512, 1024)
        tables.append((header, {f"{n:,}": partial(long_attention_row, n) for n in lengths}))
    passed = True
    for header, work in tables:
        rows = {name: attempt(name, partial(row, method)) for name, row in work.items()}
        print(markdown_table(header, rows, list), flush=True)
        passed = passed and all(rows.values())
    return passed
