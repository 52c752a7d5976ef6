"""Compares two engines' times, round by round."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

# With fewer samples, even their whole range holds the true median less than 95% of the time.
FEWEST_FOR_INTERVAL = 6


@dataclass(frozen=True)
class Ratio:
    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.2f}x ({self.low:.2f}-{self.high:.2f})"


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the median of any distribution, or the range of too few samples."""
    ordered = sorted(samples)
    count = len(ordered)

    def chance_of_missing(trimmed: int) -> float:
        # The number of samples below the median is binomial, and so is the number above.
        return 2 * sum(math.comb(count, k) for k in range(trimmed + 1)) / (1 << count)

    trimmed = 0
    while chance_of_missing(trimmed + 1) <= 0.05:
        trimmed += 1
    return ordered[trimmed], ordered[-1 - trimmed]


def speedup(our_ms: Sequence[float], their_ms: Sequence[float]) -> Ratio:
    """How many times faster we are. Pairing the rounds cancels slow drifts of the machine."""
    ratios = [theirs / ours for ours, theirs in zip(our_ms, their_ms, strict=True)]
    return Ratio(statistics.median(ratios), *median_interval(ratios))
