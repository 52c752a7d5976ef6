"""How well a language model predicts a text, and how sure a comparison of two is."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# The logits at each position of one window of tokens.
Predict = Callable[[NDArray[np.int64]], NDArray[np.float32]]

_RESAMPLES = 10_000


@dataclass(frozen=True)
class Scores:
    """Both have a row for each window, and a column for each token but its first."""

    surprises: NDArray[np.float64]  # The negative logarithm of the token's probability.
    choices: NDArray[np.int64]  # The token that the model found likeliest.

    def perplexity(self) -> float:
        return math.exp(self.surprises.mean())

    def agreement(self, other: "Scores") -> float:
        return float((self.choices == other.choices).mean())

    def excess(self, other: "Scores") -> tuple[float, float, float]:
        """The share by which the perplexity exceeds the other's, and the ends of a 95% interval.

        The tokens of a window aren't independent, so whole windows are resampled.
        """
        gaps = (self.surprises - other.surprises).mean(axis=1)
        resampled = np.random.default_rng(0).choice(gaps, (_RESAMPLES, len(gaps))).mean(axis=1)
        low, high = np.quantile(resampled, [0.025, 0.975])
        return math.expm1(gaps.mean()), math.expm1(low), math.expm1(high)


def score(predict: Predict, windows: NDArray[np.int64]) -> Scores:
    surprises, choices = [], []
    for window in windows:
        logits = predict(window)[:-1]
        shifted = logits - logits.max(axis=1, keepdims=True)
        actual = shifted[np.arange(len(shifted)), window[1:]]
        surprises.append(np.log(np.exp(shifted).sum(axis=1, dtype=np.float64)) - actual)
        choices.append(logits.argmax(axis=1))
    return Scores(np.array(surprises), np.array(choices))
