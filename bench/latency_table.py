"""The table of each model's latency beside the peers', as Markdown."""

import statistics
from collections.abc import Mapping, Sequence
from functools import partial

from bench.engines import INEXACT_PEER, OURS, PEERS
from bench.machine import Machine
from bench.report import markdown_table
from bench.timing import Timing

HEADER = [
    "Model",
    *(f"{engine} ms" for engine in (OURS, *PEERS)),
    *(f"Speed-up over {engine}" for engine in PEERS),
    "Share of the limit",
    "Error",
    "Compile s",
    "Compile peak MB",
    "Source MB",
]


def share_of_limit(machine: Machine, timing: Timing) -> float:
    """The limit is the time that the direct arithmetic, or reading the weights, must take."""
    least_ms = max(timing.flops / machine.gflops, timing.weight_bytes / machine.bandwidth_gbs) / 1e6
    return least_ms / timing.median_ms(OURS)


def _cells(machine: Machine, timing: Timing) -> list[str]:
    latencies = [
        f"{timing.median_ms(engine):.4g}" if engine in timing.rounds_ms else "wrong or failed"
        for engine in (OURS, *PEERS)
    ]
    return [
        *latencies,
        *timing.speedups(),
        f"{share_of_limit(machine, timing):.0%}",
        f"{timing.our_error:.1e}",
        f"{timing.compile_cost.seconds:.1f}",
        f"{timing.compile_cost.peak_bytes / 1e6:.0f}",
        f"{timing.model.size_bytes() / 1e6:.0f}",
    ]


def _summary(timings: Sequence[Timing]) -> list[str]:
    lines = []
    for precision in ("fp32", "fp16", "int8", "int4"):
        for name in PEERS:
            rows = [each.speedup(name) for each in timings if each.model.precision == precision]
            ratios = [ratio.median for ratio in rows if ratio]
            if len(ratios) > 1:
                lines.append(
                    f"- In {precision}, the geometric mean of {len(ratios)} speed-ups over {name} "
                    f"is {statistics.geometric_mean(ratios):.2f}x.\n"
                )
    for timing in timings:
        if ratio := timing.speedup(INEXACT_PEER):
            lines.append(
                f"- The speed-up of {timing.model.name} over {INEXACT_PEER}, "
                f"whose sums may saturate, is {ratio}.\n"
            )
    return lines


def latency_table(machine: Machine, timings: Mapping[str, Timing | None]) -> str:
    """A row for each model, and then the means. None stands for a model that failed."""
    summary = _summary([timing for timing in timings.values() if timing])
    return "".join([markdown_table(HEADER, timings, partial(_cells, machine)), "\n", *summary])
