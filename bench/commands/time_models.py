"""Latency, compile time and compile memory of the exported models."""

import statistics
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench.chart import draw_chart
from bench.engines import INEXACT_PEER, OURS, PEERS
from bench.machine import Machine, probe_machine
from bench.models import Model
from bench.report import attempt, markdown_table
from bench.timing import Method, Timing, time_model

HEADER = [
    "Model",
    *(f"{engine} ms" for engine in (OURS, *PEERS)),
    *(f"Speed-up over {engine}" for engine in PEERS),
    "Share of the limit",
    "Compile s",
    "Compile peak MB",
    "Source MB",
]
START, END = "<!-- `make bench` writes from here. -->", "<!-- To here. -->"


def _share(machine: Machine, timing: Timing) -> float:
    """The limit is the time that the direct arithmetic, or reading the weights, must take."""
    least_ms = max(timing.flops / machine.gflops, timing.weight_bytes / machine.bandwidth_gbs) / 1e6
    return least_ms / timing.median_ms(OURS)


def _latency_cells(machine: Machine, timing: Timing) -> list[str]:
    latencies = [
        f"{timing.median_ms(engine):.4g}" if engine in timing.rounds_ms else "wrong or failed"
        for engine in (OURS, *PEERS)
    ]
    cost = timing.compile_cost
    compiling = [f"{cost.seconds:.1f}", f"{cost.peak_bytes / 1e6:.0f}"]
    weights = f"{timing.model.size_bytes() / 1e6:.0f}"
    return [*latencies, *timing.speedups(), f"{_share(machine, timing):.0%}", *compiling, weights]


def _summary(timings: Sequence[Timing]) -> str:
    lines = []
    for precision in ("fp32", "fp16", "int8", "int4"):
        for name in (*PEERS, INEXACT_PEER):
            rows = [each.speedup(name) for each in timings if each.model.precision == precision]
            if ratios := [ratio.median for ratio in rows if ratio]:
                mean = statistics.geometric_mean(ratios)
                lines.append(f"- {precision}: {mean:.2f}x {name}, over {len(ratios)} of the rows")
    return "\n".join(["Geometric means:", "", *lines, ""])


def time_models(models: Sequence[Model], method: Method, page: Path | None) -> bool:
    machine = probe_machine(method.threads)
    timings = {
        model.name: attempt(model.name, partial(time_model, model, method)) for model in models
    }
    timed = [timing for timing in timings.values() if timing]
    table = markdown_table(HEADER, timings, partial(_latency_cells, machine))
    report = "\n".join([machine.describe(), method.describe(), "", table, _summary(timed)])
    print(report)
    if page:
        draw_chart(timed, [_share(machine, each) for each in timed], page.with_suffix(".svg"))
        before, _, rest = page.read_text().partition(START)
        page.write_text(f"{before}{START}\n{report}{END}{rest.partition(END)[2]}")
    return len(timed) == len(timings)
