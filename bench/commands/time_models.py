"""Latency, compile time and compile memory of the exported models."""

from collections.abc import Sequence
from functools import partial

from bench.engines import OURS, PEERS
from bench.machine import probe_machine
from bench.models import Model
from bench.report import attempt, markdown_table
from bench.timing import Method, Timing, time_model

LATENCY_HEADER = [
    "Model",
    *(f"{engine} ms" for engine in (OURS, *PEERS)),
    *(f"Speed-up over {engine}" for engine in PEERS),
    "Error",
]
COMPILE_HEADER = ["Model", "Compile s", "Peak memory MB", "Weights MB", "Peak / weights"]


def _latency_cells(timing: Timing) -> list[str]:
    latencies = [f"{timing.median_ms(engine):.2f}" for engine in (OURS, *PEERS)]
    return [*latencies, *timing.speedups(), f"{timing.our_error:.1e}"]


def _compile_cells(timing: Timing) -> list[str]:
    cost = timing.compile_cost
    weights = timing.model.size_bytes()
    return [
        f"{cost.seconds:.1f}",
        f"{cost.peak_bytes / 1e6:.0f}",
        f"{weights / 1e6:.0f}",
        f"{cost.peak_bytes / weights:.1f}",
    ]


def time_models(models: Sequence[Model], method: Method) -> bool:
    print(probe_machine(method.threads).describe(), method.describe(), "", sep="\n")
    timings = {
        model.name: attempt(model.name, partial(time_model, model, method)) for model in models
    }
    print(markdown_table(LATENCY_HEADER, timings, _latency_cells))
    print(markdown_table(COMPILE_HEADER, timings, _compile_cells))
    return all(timings.values())
