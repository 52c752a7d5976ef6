"""What is known of a value in each run, and the rules that keep comparisons of it honest."""

from dataclasses import dataclass

import numpy as np

from tests.random_onnx.oracle import TOLERANCE, difference

MOST_ELEMENTS = 3000
HIGHEST_RANK = 5
LARGEST_FLOAT = 32
LARGEST_INTEGER = 10_000
ROUNDING = 2.0**-23

# These never round.
_MOVES = {
    *("Abs", "Cast", "Ceil", "Clip", "Compress", "Concat", "ConcatFromSequence", "ConstantOfShape"),
    *("Expand", "Flatten", "Floor", "Gather", "GatherElements", "GatherND", "GlobalMaxPool"),
    *("Identity", "Max", "MaxPool", "Min", "Neg", "Pad", "ReduceMax", "ReduceMin", "Relu"),
    *("Reshape", "Round", "SequenceAt", "SequenceConstruct", "SequenceEmpty", "SequenceErase"),
    *("SequenceInsert", "Sign", "Slice", "Split", "SplitToSequence", "Squeeze", "Tile", "TopK"),
    *("Transpose", "Trilu", "Unsqueeze", "Where"),
}
# Nor do these on small multiples of 1/16, in whatever order they are worked out.
_SUMS = {"Add", "CumSum", "Mul", "Range", "ReduceSum", "Sub", "Sum"}


class MisfitError(Exception):
    """A step doesn't suit the values that it drew."""


def need(condition):
    if not np.all(condition):
        raise MisfitError


@dataclass(eq=False)
class Value:
    """A tensor, or a sequence of float tensors.

    Attributes:
        arrays: What it holds in each run that computes it. A sequence holds a list.
        shaken: The same, had every node before it rounded differently.
        exact: Any right engine gives these very numbers, so a discontinuous operator may see them.
    """

    name: str
    arrays: dict
    shaken: dict
    exact: bool

    @property
    def dtype(self):
        first = next(iter(self.arrays.values()))
        return np.dtype(np.float32) if isinstance(first, list) else first.dtype


def _tensors(held):
    return held if isinstance(held, list) else [held]


def _is_coarse(value):
    return all((array * 16 % 1 == 0).all() for array in value.arrays.values())


def is_exact(operator, operands):
    """Whether the floats that an operator makes of these operands are exact."""
    if not all(operand.exact for operand in operands):
        return False
    return operator in _MOVES or (operator in _SUMS and all(map(_is_coarse, operands)))


def _largest(held):
    return max((float(abs(array).max(initial=0)) for array in _tensors(held)), default=0)


def jitter(held, noise, error=4 * ROUNDING):
    if isinstance(held, list):
        return [jitter(array, noise, error) for array in held]
    if held.dtype.kind != "f":
        return held
    return np.asarray(held + noise.uniform(-error, error, held.shape), np.float32)


def shake(value, operator, operands, noise):
    """Adds errors as large as the operator's own rounding might be."""
    if value.exact or operator in _MOVES:
        return
    floats = [each for each in (value, *operands) if each.dtype.kind == "f"]
    for run, held in value.shaken.items():
        error = ROUNDING * max(1, *(_largest(each.arrays[run]) for each in floats))
        need(np.isfinite(error))
        value.shaken[run] = jitter(held, noise, error)


def need_tame(value):
    """A value must be small, finite, and moved by rounding far less than the tolerance."""
    kind = value.dtype.kind
    for run, held in value.arrays.items():
        for array, shaken in zip(_tensors(held), _tensors(value.shaken[run]), strict=True):
            need(array.ndim <= HIGHEST_RANK)
            need(np.prod([max(size, 1) for size in array.shape]) <= MOST_ELEMENTS)
            need(abs(array) <= (LARGEST_FLOAT if kind == "f" else LARGEST_INTEGER))
            need(value.exact or not difference(shaken, array, TOLERANCE / 8))
