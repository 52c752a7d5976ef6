"""Latency, compile time and compile memory of the exported models."""

import statistics
from collections.abc import Sequence
from functools import partial

from bench.engines import INEXACT_PEER, OURS, PEERS
from bench.machine import Machine, probe_machine
from bench.models import Model
from bench.report import attempt, markdown_table
from bench.timing import Method, Timing, time_model

LATENCY_HEADER = [
    "Model",
    *(f"{engine} ms" for engine in (OURS, *PEERS)),
    *(f"Speed-up over {engine}" for engine in PEERS),
    "Share of the limit",
    "Error",
]
COMPILE_HEADER = ["Model", "Compile s", "Peak memory MB", "Weights MB", "Peak / weights"]


def _latency_cells(machine: Machine, timing: Timing) -> list[str]:
    """The limit is the time that the direct arithmetic, or reading the weights, must take."""
    latencies = [
        f"{timing.median_ms(engine):.3g}" if engine in timing.rounds_ms else "wrong or failed"
        for engine in (OURS, *PEERS)
    ]
    least_ms = max(timing.flops / machine.gflops, timing.weight_bytes / machine.bandwidth_gbs) / 1e6
    share = least_ms / timing.median_ms(OURS)
    return [*latencies, *timing.speedups(), f"{share:.0%}", f"{timing.our_error:.1e}"]


def _summary(timings: Sequence[Timing]) -> str:
    lines = []
    for precision in ("fp32", "fp16", "int8", "int4"):
        for name in (*PEERS, INEXACT_PEER):
            rows = [each.speedup(name) for each in timings if each.model.precision == precision]
            if ratios := [ratio.median for ratio in rows if ratio]:
                mean = statistics.geometric_mean(ratios)
                lines.append(f"- {precision}: {mean:.2f}x {name}, over {len(ratios)} of the rows")
    return "\n".join(["Geometric means:", "", *lines, ""])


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
    machine = probe_machine(method.threads)
    print(machine.describe(), method.describe(), "", sep="\n")
    timings = {
        model.name: attempt(model.name, partial(time_model, model, method)) for model in models
    }
    print(markdown_table(LATENCY_HEADER, timings, partial(_latency_cells, machine)))
    print(_summary([timing for timing in timings.values() if timing]))
    print(markdown_table(COMPILE_HEADER, timings, _compile_cells))
    return all(timings.values())
