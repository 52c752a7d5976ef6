"""The rule by which `graphweld verify` judges outputs, written apart from it to check it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.models import Arrays, Model

FP32_TOLERANCE = 1e-3
FP16_TOLERANCE = 2e-2
# In a quantised network one flipped rounding spreads, so two right engines differ by this drift.
INT8_DRIFT = 0.1


def array_error(got: NDArray[Any], want: NDArray[Any]) -> float:
    """The least `tol` with |got - want| <= tol * (|want| + typical); infinite if there is none."""
    if got.shape != want.shape or got.dtype != want.dtype:
        return math.inf
    if not np.issubdtype(want.dtype, np.floating):
        return 0.0 if np.array_equal(got, want) else math.inf

    finite = np.isfinite(want)
    if not np.array_equal(np.isfinite(got), finite):
        return math.inf
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return math.inf

    wanted = want[finite].astype(np.float64)
    difference = np.abs(got[finite] - wanted)
    magnitude = np.abs(wanted)
    if not magnitude.any():
        return math.inf if difference.any() else 0.0
    typical = np.median(magnitude[magnitude > 0])
    return float(np.max(difference / (magnitude + typical)))


def worst_error(got: Arrays, want: Arrays) -> float:
    """The largest error over a model's outputs; infinite if their names differ."""
    if got.keys() != want.keys():
        return math.inf
    return max(array_error(got[name], want[name]) for name in want)


def drift(got: NDArray[Any], want: NDArray[Any]) -> float:
    """The distance from `want`, over its length."""
    wanted = want.astype(np.float64)
    return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))


def first_drift(got: Arrays, want: Arrays) -> float:
    """That of the first output, which is the one that is used, as a decoder's logits are."""
    name = next(iter(want))
    return drift(got[name], want[name]) if got[name].shape == want[name].shape else math.inf


def tolerance_for(model: Model) -> float:
    """The limit on `model_error`."""
    return {"fp16": FP16_TOLERANCE, "int8": INT8_DRIFT}.get(model.precision, FP32_TOLERANCE)


def model_error(model: Model, got: Arrays, want: Arrays) -> float:
    error = worst_error(got, want)
    if model.precision != "int8" or math.isinf(error):
        return error
    return max(drift(got[name], want[name]) for name in want)
