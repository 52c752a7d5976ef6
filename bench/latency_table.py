"""The table of each model's latency beside the peers', as Markdown."""

import statistics
from collections.abc import Mapping, Sequence
from functools import partial

from bench.engines import OUR_DEFAULT, OURS, PEERS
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
REDUCED_HEADER = [
    "Reduced model",
    *(f"{engine} ms (drift)" for engine in ("--compute model", OUR_DEFAULT, *PEERS)),
    *(f"Speed-up over {engine}" for engine in PEERS),
    *HEADER[-3:],
]


def share_of_limit(machine: Machine, timing: Timing) -> float:
    """The limit is the time that the direct arithmetic, or reading the weights, must take."""
    least_ms = max(timing.flops / machine.gflops, timing.weight_bytes / machine.bandwidth_gbs) / 1e6
    return least_ms / timing.median_ms(OURS)


def _latency(timing: Timing, engine: str) -> str:
    if engine not in timing.rounds_ms:
        return "wrong or failed"
    drift = f" ({timing.drifts[engine]:.1e})" if timing.drifts else ""
    return f"{timing.median_ms(engine):.4g}{drift}"


def _costs(timing: Timing) -> list[str]:
    return [
        f"{timing.compile_cost.seconds:.1f}",
        f"{timing.compile_cost.peak_bytes / 1e6:.0f}",
        f"{timing.model.size_bytes() / 1e6:.0f}",
    ]


def _cells(machine: Machine, timing: Timing) -> list[str]:
    return [
        *(_latency(timing, engine) for engine in (OURS, *PEERS)),
        *timing.speedups(),
        f"{share_of_limit(machine, timing):.0%}",
        f"{timing.our_error:.1e}",
        *_costs(timing),
    ]


def _reduced_cells(timing: Timing) -> list[str]:
    latencies = [_latency(timing, engine) for engine in (OURS, OUR_DEFAULT, *PEERS)]
    return [*latencies, *timing.speedups(), *_costs(timing)]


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
    return lines


def latency_table(machine: Machine, timings: Mapping[str, Timing | None]) -> str:
    """A row for each model, and then the means. None stands for a model that failed."""
    summary = _summary([timing for timing in timings.values() if timing])
    reduced = {name: each for name, each in timings.items() if each and each.drifts}
    plain = {name: each for name, each in timings.items() if name not in reduced}
    tables = [markdown_table(HEADER, plain, partial(_cells, machine))] if plain else []
    tables += [markdown_table(REDUCED_HEADER, reduced, _reduced_cells)] if reduced else []
    return "\n".join([*tables, "".join(summary)])
