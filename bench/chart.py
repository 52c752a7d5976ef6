"""Draws each model's speed-ups, and its share of the machine's limit."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bench.engines import PEERS
from bench.timing import Timing


def draw_chart(timings: Sequence[Timing], shares: Sequence[float], path: Path) -> None:
    figure = Figure(figsize=(10, 1.2 + 0.26 * len(timings)), layout="constrained")
    speed, limit = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    for offset, name in zip((-0.2, 0.2), PEERS, strict=True):
        ratios = {row: ratio for row, each in enumerate(timings) if (ratio := each.speedup(name))}
        lengths = [ratio.median - 1 for ratio in ratios.values()]
        speed.barh([row + offset for row in ratios], lengths, 0.4, left=1, label=f"over {name}")
    speed.set_xscale("log", base=2)
    speed.set_xticks([0.75, 1, 1.5, 2, 3, 4], ["0.75x", "1x", "1.5x", "2x", "3x", "4x"])
    speed.set_yticks(range(len(timings)), [each.model.name for each in timings], parse_math=False)
    speed.set(title="Speed-up", ylim=(len(timings) - 0.5, -0.5))
    speed.axvline(1, color="black", linewidth=0.8)
    speed.legend(loc="upper right")
    limit.barh(range(len(timings)), shares, color="grey")
    limit.set(title="Share of the machine's limit")
    limit.xaxis.set_major_formatter(PercentFormatter(1))
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "graphweld"}):
        figure.savefig(path, metadata={"Date": None})
