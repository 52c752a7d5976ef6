"""Flushing subnormal numbers, through each front."""

import numpy as np
import pytest

import graphweld as gw
import graphweld.onnxruntime as stand_in
from tests.cli import models

X = np.float32([1e-39, 1e-30])
KEPT, FLUSHED = X * np.float32(1e30), np.float32([0, X[1] * np.float32(1e30)])


def scaling():
    ports = [models.port(name, "f4", [2]) for name in "xy"]
    nodes = [models.node("Mul", ["x", "gain"], "y")]
    return models.save("scale.onnx", nodes, ports[:1], ports[1:], gain=np.array(1e30, "f4"))


def test_a_saved_program_still_flushes():
    np.testing.assert_array_equal(gw.compile(scaling()).run({"x": X})["y"], KEPT)
    gw.compile("scale.onnx", flush_subnormals=True).save("scale.weld")
    np.testing.assert_array_equal(gw.load("scale.weld").run({"x": X})["y"], FLUSHED)
    np.testing.assert_array_equal(X * np.float32(1e30), KEPT)  # This thread has its mode back.


@pytest.mark.parametrize(("setting", "want"), [("0", KEPT), ("1", FLUSHED)])
def test_onnx_runtimes_setting(setting, want):
    options = stand_in.SessionOptions()
    options.add_session_config_entry("session.set_denormal_as_zero", setting)
    [got] = stand_in.InferenceSession(scaling(), options).run(None, {"x": X})
    np.testing.assert_array_equal(got, want)
