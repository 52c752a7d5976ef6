"""Operators at the inputs where the exporter's translations go wrong.

Only a first result is checked against PyTorch's, so each test starts with ordinary inputs.
"""

import math

import pytest
import torch
from against_eager import check, compiled
from torch.nn import functional

CORNERS = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1e-7, -1e-7, 1e-20, 0.1, 0.9, 1, -1, 7, -100]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (torch.log1p(x), torch.expm1(x), functional.logsigmoid(x)),
        lambda x, y: torch.atan2(x, y),
        lambda x, y: (x % y, x % 0.1),
        lambda x, y: (x // y, x // 0.1, torch.div(x, y, rounding_mode="floor")),
    ],
    ids=["logarithms", "atan2", "remainder", "quotient"],
)
def test_corners(function):
    x, y = torch.cartesian_prod(torch.tensor(CORNERS), torch.tensor(CORNERS)).t().contiguous()
    ours = compiled(function)
    ours(torch.rand_like(x), torch.rand_like(y) + 1)
    torch.testing.assert_close(ours(x, y), function(x, y), rtol=1e-5, atol=1e-30, equal_nan=True)


def test_integer_division():
    def function(x, y):
        modes = [torch.div(x, y, rounding_mode=mode) for mode in ("floor", "trunc", None)]
        return x // y, x % y, x % 3, x // -3, modes

    check(compiled(function), function, torch.tensor([-7, 7, 6, -5]), torch.tensor([2, -2, 3, -3]))


@pytest.mark.parametrize("dtype", [torch.bool, torch.float32])
def test_a_query_with_all_its_keys_masked(dtype):
    def function(x, allowed):
        mask = allowed if dtype == torch.bool else torch.where(allowed, 0.5, -math.inf)
        return functional.scaled_dot_product_attention(x, x, x, mask, scale=0.3)

    ours, x = compiled(function), torch.randn(2, 2, 4, 8)
    for diagonal in (0, -2):
        check(ours, function, x, torch.ones(4, 4, dtype=torch.bool).tril(diagonal))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / math.sqrt(x.shape[-1]),
        lambda x: functional.adaptive_avg_pool2d(x, 3),
        lambda x: functional.interpolate(x, scale_factor=1.5, mode="bilinear"),
    ],
    ids=["root", "pool", "resize"],
)
def test_sizes_that_an_export_may_have_assumed_away(function):
    ours = compiled(function, dynamic=True)
    for sizes in ((6, 12), (7, 10), (9, 9)):
        check(ours, function, torch.randn(1, 2, *sizes))
