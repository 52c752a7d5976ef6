"""A NaN becomes the code 0, as in the reference, whatever clamp comes before the rounding."""

import numpy as np
import pytest
from onnx_models import Model

import graphweld as gw


@pytest.mark.parametrize("scale", [1, 0.5])
@pytest.mark.parametrize("zero", [np.uint8(0), np.uint8(128), np.int8(0)])
def test_quantising_a_nan_that_has_been_clamped(scale, zero):
    m = Model()
    x = m.floats(40)
    clamped = [m.Relu(x), m.Clip(x, np.float32(0), np.float32(6)), m.Max(x, np.float32(-128))]
    proto = m.proto(*(m.QuantizeLinear(y, np.float32(scale), zero) for y in clamped))
    for codes in gw.compile(proto).run({x: np.full(40, np.nan, np.float32)}).values():
        assert not codes.any()
