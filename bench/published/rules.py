"""What it means for an engine's outputs to agree with ONNX Runtime's, for each kind of model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.accuracy import FP32_TOLERANCE, array_error, drift, worst_error
from bench.models import Arrays

Distance = Callable[[Arrays, Arrays], float]

SPECTRUM_WINDOW = 1024
SPECTRUM_HOP = 256
BAND_BINS = 16
LENGTH_TOLERANCE = 0.05
OWN_ERROR_MARGIN = 1.5


@dataclass(frozen=True)
class Rule:
    name: str
    distance: Distance  # Of the outputs that were got, from those that are wanted.
    limit: float
    is_sensitive: bool = False  # The model amplifies rounding, so no engine can meet `limit`.

    def limit_given(self, own_error: float) -> float:
        """The limit on inputs for which ONNX Runtime is `own_error` from itself."""
        if self.is_sensitive and math.isfinite(own_error):
            return max(self.limit, OWN_ERROR_MARGIN * own_error)
        return self.limit


def _are_comparable(got: Arrays, want: Arrays) -> bool:
    """Whether names, types and shapes are the same, and every number is finite."""
    return got.keys() == want.keys() and all(
        (got[name].shape, got[name].dtype) == (array.shape, array.dtype)
        and np.isfinite([got[name], array]).all()
        for name, array in want.items()
    )


def _worst_of(measure: Callable[[NDArray[Any], NDArray[Any]], float]) -> Distance:
    def distance(got: Arrays, want: Arrays) -> float:
        if not _are_comparable(got, want):
            return math.inf
        return max(measure(got[name], want[name]) for name in want)

    return distance


def _largest_difference(got: NDArray[Any], want: NDArray[Any]) -> float:
    return float(np.abs(got - want).max())


def _bands(sound: NDArray[Any]) -> NDArray[Any]:
    """The level of bands that are wider than the gaps between a voice's harmonics."""
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), SPECTRUM_WINDOW)
    bins = np.fft.rfft(frames[::SPECTRUM_HOP] * np.hanning(SPECTRUM_WINDOW))[:, 1:]
    return np.asarray(np.linalg.norm(bins.reshape(len(bins), -1, BAND_BINS), axis=-1))


def aligned_drift(got: Arrays, want: Arrays) -> float:
    """The drift of two sounds' bands, once their moments are paired by dynamic time warping.

    A speech model rounds each phoneme's duration, and one flipped rounding shifts all that follows.
    """
    [ours], [theirs] = got.values(), want.values()
    if abs(ours.size / theirs.size - 1) > LENGTH_TOLERANCE or not np.isfinite(ours).all():
        return math.inf
    our_bands, their_bands = _bands(ours), _bands(theirs)
    # The cost of the cheapest pairing of the moments so far with each prefix of theirs.
    costs = [0.0, *[math.inf] * len(their_bands)]
    for moment in our_bands:
        previous, costs = costs, [math.inf]
        for index, cost in enumerate(np.square(their_bands - moment).sum(axis=1).tolist()):
            costs.append(cost + min(previous[index], previous[index + 1], costs[-1]))
    return math.sqrt(costs[-1] / np.square(their_bands).sum())


def detection_error(got: Arrays, want: Arrays) -> float:
    """`worst_error`, but detections whose scores nearly tie may come in either order."""
    if not _are_comparable(got, want) or not want["scores"].size:
        return math.inf
    gaps = np.abs(want["boxes"][:, None] - got["boxes"]).sum(axis=-1)
    gaps[want["labels"][:, None] != got["labels"]] = np.inf
    partners = gaps.argmin(axis=1)
    if len(set(partners)) < len(partners):
        return math.inf
    paired = {name: array[partners] for name, array in got.items()}
    return max(worst_error(paired, want), array_error(got["scores"], want["scores"]))


ELEMENTS = Rule("elements", worst_error, FP32_TOLERANCE)
PROBABILITIES = Rule("probabilities", _worst_of(_largest_difference), 1e-4)
DETECTIONS = Rule("detections", detection_error, FP32_TOLERANCE)
WAVEFORM = Rule("waveform", _worst_of(drift), FP32_TOLERANCE)
# Another sentence in the same voice is twice as far as this.
SPECTRUM = Rule("spectrum", aligned_drift, 0.35)
SENSITIVE_ELEMENTS = Rule("elements, nudged", worst_error, FP32_TOLERANCE, is_sensitive=True)
DRIFT = Rule("drift, nudged", _worst_of(drift), FP32_TOLERANCE, is_sensitive=True)
