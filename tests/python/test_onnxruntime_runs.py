"""The other ways to run a session: on OrtValues, bound, in the background, stopped and timed."""

import gc
import json
import queue
import threading
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import graphweld.onnxruntime as stand_in
from tests.cli import models
from tests.conftest import run_python
from tests.python import stateful_models
from tests.python.support import endless_model

X = models.dense_input(2)


def assert_is_output(y, x=X):
    np.testing.assert_allclose(y, models.dense_output(x), 1e-5, 1e-6, strict=True)


def test_a_value_shares_its_arrays_memory(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array, "cpu", 0)
    facts = value.shape(), value.data_type(), value.element_type(), value.tensor_size_in_bytes()
    assert facts == ([2, 4], "tensor(float)", onnx.TensorProto.FLOAT, 32)
    assert (value.device_name(), value.is_tensor(), value.has_value()) == ("cpu", True, True)
    for same in (
        value,
        ort.OrtValue.from_dlpack(array),
        ort.OrtValue.from_dlpack(array.__dlpack__()),
    ):
        assert same.data_ptr() == array.ctypes.data
    value.update_inplace(-X)
    for view in (array, value.numpy(), np.asarray(value), np.from_dlpack(value)):
        np.testing.assert_array_equal(view, -X, strict=True)
    with pytest.raises(RuntimeError):
        value.update_inplace(X[0])
    with pytest.raises(RuntimeError):
        ort.OrtValue.ortvalue_from_numpy(X, "cuda")


def test_running_on_values(ort):
    feeds = {"x": ort.OrtValue.ortvalue_from_numpy(X)}
    [y] = ort.InferenceSession(models.dense()).run_with_ort_values(["y"], feeds)
    assert_is_output(y.numpy())


def test_a_type_that_numpy_lacks(ort):
    cast = onnx.helper.make_node("Cast", ["x"], ["y"], to=onnx.TensorProto.FLOAT)
    ports = [models.port("x", ml_dtypes.bfloat16, [2])], [models.port("y", "f4", [2])]
    session = ort.InferenceSession(models.save("cast.onnx", [cast], *ports))
    bits = np.uint16([0x3F80, 0xC000])
    x = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    assert x.data_type() == session.get_inputs()[0].type == "tensor(bfloat16)"
    assert session.run(None, {"x": x})[0].tolist() == [1, -2]


def test_a_binding_that_allocates(ort):
    session = ort.InferenceSession(models.dense())
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    with pytest.raises(RuntimeError, match=r"(?i)at least one output"):
        session.run_with_iobinding(binding)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert_is_output(binding.get_outputs()[0].numpy())
    assert_is_output(binding.copy_outputs_to_cpu()[0])


def test_a_binding_to_addresses(ort):
    session, x, y = ort.InferenceSession(models.dense()), X.copy(), np.zeros((2, 3), "f4")
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    for x[...] in (X, -X):
        session.run_with_iobinding(binding)
        assert_is_output(y, x)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type([3, 3], np.float32))
    with pytest.raises(RuntimeError, match="shape"):
        session.run_with_iobinding(binding)


def test_one_value_bound_as_input_and_output(ort):
    ports = [models.port("x", "f4", [2, 4])], [models.port("y", "f4", [2, 4])]
    model = models.save("twice.onnx", [models.node("Add", ["x", "x"], "y")], *ports)
    session, state = ort.InferenceSession(model), ort.OrtValue.ortvalue_from_numpy(X.copy())
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    np.testing.assert_array_equal(state.numpy(), 8 * X)


def test_a_cache_bound_as_past_and_present_is_written_in_place(ort):
    model, random = stateful_models.group_query(), np.random.default_rng(0)
    session = ort.InferenceSession(model.proto.SerializeToString())
    binding, by_hand = session.io_binding(), stateful_models.ByHand(model, 1)
    caches = {name: np.full((1, 2, 1000, 16), 7, np.float32) for name in model.pairs}
    y = model.proto.graph.output[0].name
    binding.bind_output(y)
    for name, cache in caches.items():
        value = ort.OrtValue.ortvalue_from_numpy(cache)
        binding.bind_ortvalue_input(name, value)
        binding.bind_ortvalue_output(model.pairs[name], value)
    for past, count in [(0, 5), (5, 1), (6, 1)]:
        feeds = model.feeds(random, 1, past, count)
        for name, array in feeds.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output(y)
        session.run_with_iobinding(binding)
        got = binding.get_outputs()[0].numpy()
        np.testing.assert_allclose(got, by_hand.run(feeds)[y], 2e-5, 2e-5)
    for name, cache in caches.items():
        np.testing.assert_allclose(cache[:, :, :7], by_hand.state[name], 1e-6)
        assert (cache[:, :, 7:] == 7).all()  # A present that was made apart would have zeros.


def test_running_in_the_background(ort):
    options, calls = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(models.dense(), options)
    session.run_async(None, {"x": X}, lambda *call: calls.put(call), "mine")
    [y], user_data, message = calls.get(timeout=60)
    assert_is_output(y)
    assert (user_data, message) == ("mine", "")

    session.run_async(None, {"x": X[0]}, lambda *call: calls.put(call), None)
    outputs, _, message = calls.get(timeout=60)
    assert (outputs, bool(message)) == ([], True)


def test_running_in_the_background_after_a_fork():
    script = """
import os, queue, graphweld.onnxruntime as ort
session = ort.InferenceSession("copy.onnx")
def run(x):
    calls = queue.Queue()
    session.run_async(None, {"x": [x]}, lambda outputs, *_: calls.put(outputs[0]), None)
    print(calls.get(timeout=60), flush=True)
run(1)
if os.fork() == 0:
    run(2)
    os._exit(0)
os.wait()
"""
    models.copy("i4", [1])
    assert run_python("-c", script).split() == ["[1]", "[2]"]


def test_another_thread_stops_a_run(ort):
    session, options = ort.InferenceSession(endless_model()), ort.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    fail = ort.capi.onnxruntime_pybind11_state.Fail
    for trips in (2**62, 1):
        with pytest.raises(fail, match="terminate flag"):
            session.run(None, {"trips": [trips], "x": [1]}, options)
    options.terminate = False
    assert session.run(None, {"trips": [3], "x": [1]}, options)[0].tolist() == [-1]


def profiled_session(ort):
    options = ort.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = "trace"
    return ort.InferenceSession(models.dense(), options)


def test_a_profile_has_each_runs_kernels(ort):
    session = profiled_session(ort)
    for _ in range(2):
        assert_is_output(session.run(None, {"x": X})[0])
    path = session.end_profiling()
    assert path.startswith("trace_")
    assert session.end_profiling() == ""
    events = json.loads(Path(path).read_text())
    runs = [event for event in events if event["name"] == "model_run"]
    kernels = [event for event in events if event["name"].endswith("_kernel_time")]
    assert len(runs) == 2
    for run in runs:
        assert any(0 <= kernel["ts"] - run["ts"] <= run["dur"] for kernel in kernels)
    assert all(x["cat"] == "Node" and x["ph"] == "X" and x["args"]["op_name"] for x in kernels)


def test_a_profile_that_nobody_ends_is_written_with_the_sessions_end():
    profiled_session(stand_in).run(None, {"x": X})
    gc.collect()
    [path] = Path().glob("trace_*.json")
    assert "model_run" in path.read_text()
