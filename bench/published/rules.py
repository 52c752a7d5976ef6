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


@dataclass(frozen=True)
class Rule:
    name: str
    distance: Distance  # Of the outputs that were got, from those that are wanted.
    limit: float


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


def _spectrogram(sound: NDArray[Any]) -> NDArray[Any]:
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), SPECTRUM_WINDOW)
    return np.abs(np.fft.rfft(frames[::SPECTRUM_HOP] * np.hanning(SPECTRUM_WINDOW)))


def _spectral_drift(got: NDArray[Any], want: NDArray[Any]) -> float:
    return drift(_spectrogram(got), _spectrogram(want))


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
SPECTRUM = Rule("spectrum", _worst_of(_spectral_drift), 0.1)
DRIFT = Rule("drift", _worst_of(drift), 0.1)
