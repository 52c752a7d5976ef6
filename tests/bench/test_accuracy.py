import math

import numpy as np
import pytest

from bench.accuracy import array_error, worst_error


def f32(*values):
    return np.array(values, np.float32)


def test_error_is_relative_to_the_element_plus_the_median_magnitude():
    # The median of 1, 3 and 1000 is 3: zeros and infinities don't count.
    want = f32(0, 0, 0, -1, 3, 1000, math.inf)
    got = f32(0, 0, 0, -1.5, 3, 1001, math.inf)
    assert array_error(got, want) == 0.5 / (1 + 3)


@pytest.mark.parametrize(
    "array", [f32(), f32(0, 0), f32(math.nan, -math.inf, 2), np.array(2.5), np.array([True, False])]
)
def test_an_array_matches_itself(array):
    assert array_error(array.copy(), array) == 0


@pytest.mark.parametrize(
    ("got", "want"),
    [
        pytest.param(f32(1, 1), f32(1), id="shape"),
        pytest.param(np.array([1.0]), f32(1), id="type"),
        pytest.param(f32(math.nan, 1), f32(1, 1), id="extra nan"),
        pytest.param(f32(1, 1), f32(math.nan, 1), id="missing nan"),
        pytest.param(f32(math.inf), f32(math.nan), id="infinity for nan"),
        pytest.param(f32(math.inf), f32(-math.inf), id="sign of infinity"),
        pytest.param(f32(1e-30), f32(0), id="only zeros wanted"),
        pytest.param(np.array([2**60 + 1]), np.array([2**60]), id="integers"),
    ],
)
def test_no_tolerance_passes(got, want):
    assert array_error(got, want) == math.inf


def test_the_worst_output_counts_and_names_must_match():
    want = {"a": f32(1), "b": f32(2)}
    assert worst_error({"b": f32(3), "a": f32(1)}, want) == 0.25
    assert worst_error({"a": f32(1)}, want) == math.inf
