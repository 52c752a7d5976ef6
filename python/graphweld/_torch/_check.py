"""Compares a program's first results with PyTorch's, to catch an operator exported wrongly."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

# Relative to a result's length. They are wide, so as to let the rounding of a deep model through.
_TOLERANCES = {torch.float32: 1e-3, torch.float16: 3e-2, torch.bfloat16: 1e-1}
_LEAST_TOLERANCE = 1e-9
_LOSSY_TOLERANCE = 1.0


def agree(
    results: Sequence[Any],
    expected: Sequence[Any],
    dtypes: Iterable[torch.dtype],
    keywords: Mapping[str, Any],
) -> bool:
    """The coarsest type in the graph sets the tolerance, unless the keywords are lossy."""
    compute = keywords.get("compute") or os.environ.get("GRAPHWELD_COMPUTE")
    if keywords.get("weights") or compute not in (None, "", "fp32"):
        tolerance = _LOSSY_TOLERANCE
    else:
        tolerance = max(_TOLERANCES.get(dtype, _LEAST_TOLERANCE) for dtype in dtypes)
    return all(_is_close(*pair, tolerance) for pair in zip(results, expected, strict=True))


def _is_close(got: Any, want: Any, tolerance: float) -> bool:
    if not isinstance(want, torch.Tensor):
        return bool(got == want)
    if got.shape != want.shape or got.dtype != want.dtype:
        return False
    if not want.is_floating_point():
        return tolerance == _LOSSY_TOLERANCE or bool(torch.equal(got, want))
    # Neither infinities nor the lowest number, which masks hold, may excuse an error elsewhere.
    is_ordinary = want.abs() < torch.finfo(want.dtype).max / 2
    got, want = got.detach().double(), want.detach().double()
    is_same = (got == want) | (got.isnan() & want.isnan())
    distance = torch.where(is_same, 0, got - want).norm()
    return bool(distance <= tolerance * torch.where(is_ordinary, want, 0).norm())
