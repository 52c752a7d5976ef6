"""graphweld.backend, directly and under ONNX's own test runner."""

import unittest

import numpy as np
import onnx
import onnx.backend.test
import onnx.parser
import pytest

import graphweld as gw
from graphweld import backend
from tests.cli import models


def test_runs_a_model_on_arrays_in_any_form():
    model, x = onnx.load(models.dense()), models.dense_input(2)
    prepared = backend.prepare(model, threads=1)
    results = [prepared.run(inputs)["y"] for inputs in (x, [x], {"x": x})]
    for y in [*results, backend.run_model(model, [x])[0]]:
        np.testing.assert_allclose(y, models.dense_output(x), 1e-5, 1e-6)
    with pytest.raises(gw.Error, match=r"an array for each of \['x'\], but found 2"):
        prepared.run([x, x])


def test_runs_a_node():
    node = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    [y] = backend.run_node(node, [np.float32([1, 5]), np.float32(3)], opset_version=13)
    assert y.tolist() == [1, 3]


def test_binds_an_axis_and_compiles_again_when_it_changes():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        sums (float[2, 2] x, int64[1] axes) => (float[2] y) {
          y = ReduceSum <keepdims = 0> (x, axes)
        }
    """)
    with pytest.raises(gw.ValuesNeededError) as refusal:
        gw.compile(model)
    assert refusal.value.inputs == ["axes"]
    prepared, x = backend.prepare(model), np.float32([[1, 2], [3, 4]])
    assert prepared.run([x, np.int64([0])])[0].tolist() == [4, 6]
    assert prepared.run([x, np.int64([1])])[0].tolist() == [3, 7]


def test_has_only_the_cpu():
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA:0")
    with pytest.raises(gw.Error, match="expected 'CPU', but found 'CUDA'"):
        backend.prepare(onnx.load(models.dense()), "CUDA")


@pytest.mark.filterwarnings("ignore::RuntimeWarning:onnx")
def test_under_the_runner_of_onnx():
    cases = onnx.backend.test.BackendTest(backend).test_cases["OnnxBackendNodeModelTest"]
    names = ["add_bcast", "gemm_all_attributes", "softmax_axis_0", "clip", "less"]
    result = unittest.TestResult()
    unittest.TestSuite(cases(f"test_{name}_cpu") for name in names).run(result)
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (5, [], [], [])
