"""Unedited scripts under `python -m graphweld.onnxruntime`, each in a new process."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.cli import models
from tests.conftest import run_python
from tests.python.support import endless_model

SWITCH = ("-m", "graphweld.onnxruntime")


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    return path


def model_with_strings():
    words = [models.port(name, object, ["n"]) for name in ("words", "same")]
    copy = models.node("Identity", ["words"], "same")
    return endless_model(copy, inputs=words[:1], outputs=words[1:])


@pytest.mark.parametrize("words", [["app/main.py"], ["-m", "app.main"]])
def test_a_script_starts_as_under_python(words):
    facts = "__name__, os.path.abspath(sys.argv[0]), sys.argv[1:], sys.path[0], __file__"
    write("app/main.py", f"import os, sys\nprint({facts})\nsys.exit(7)")
    plain, switched = (
        subprocess.run([sys.executable, *switch, *words, "-h", "a b"], capture_output=True)
        for switch in ((), SWITCH)
    )
    assert (switched.returncode, switched.stdout) == (7, plain.stdout)


@pytest.mark.parametrize(("words", "message"), [([], "usage:"), (["absent.py"], "no such script")])
def test_bad_usage(words, message):
    result = subprocess.run([sys.executable, *SWITCH, *words], capture_output=True, text=True)
    assert result.returncode == 2
    assert message in result.stderr


WITHOUT_THE_REAL_ONE = """
import importlib.metadata, importlib.util, multiprocessing
import onnxruntime as ort
import onnxruntime.capi.onnxruntime_pybind11_state as state
from onnxruntime.capi._pybind_state import NotImplemented, get_device
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession

def engine():
    return type(InferenceSession("dense.onnx").program).__module__

if __name__ == "__main__":
    assert importlib.util.find_spec("onnxruntime")
    assert not importlib.util.find_spec("onnxruntime.quantization")
    assert importlib.metadata.version("onnxruntime") == ort.__version__
    assert state.NotImplemented is NotImplemented and get_device() == "CPU"
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(engine(), pool.apply_async(engine).get(60))
    try:
        ort.InferenceSession("loop.onnx")
    except NotImplemented as error:
        print(error)
"""


def test_without_the_real_one_and_in_a_spawned_child(monkeypatch):
    models.dense(), model_with_strings()
    Path("site").mkdir()
    Path("site/numpy").symlink_to(Path(np.__file__).parent)
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}:{Path('site').absolute()}")
    printed = run_python("-S", *SWITCH, write("app.py", WITHOUT_THE_REAL_ONE)).splitlines()
    assert printed[0] == "graphweld graphweld"
    assert "input 'words' has the type string" in printed[1]


FALLING_BACK = """
import json, threading, warnings
import numpy as np
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph

def raised(kind, call, *arguments):
    try:
        call(*arguments)
    except kind:
        return True

ort.set_default_logger_severity(4)
options = ort.SessionOptions()
options.enable_profiling = True
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.add_free_dimension_override_by_name("n", 2)
with warnings.catch_warnings(record=True, action="always") as caught:
    session = ort.InferenceSession("loop.onnx", options)
    x, y = np.float32([5]), np.float32([0])
    feeds = {"trips": np.int64([3]), "x": ort.OrtValue.ortvalue_from_numpy(x), "words": ["a", "b"]}
    print(session.run(None, feeds), [str(port) for port in session.get_inputs()])
    print(raised(InvalidArgument, session.run, None, feeds | {"x": np.float64([1])}))
    print(raised(InvalidGraph, ort.InferenceSession, "odd.onnx"))
    print(any(x["cat"] == "Node" for x in json.load(open(session.end_profiling()))))

    stop = ort.RunOptions()
    threading.Timer(0.1, setattr, (stop, "terminate", True)).start()
    print(raised(Fail, session.run, None, feeds | {"trips": np.int64([2**62])}, stop))

    scaler = ort.InferenceSession("scaler.onnx")
    binding = scaler.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, np.float32, [1], y.ctypes.data)
    scaler.run_with_iobinding(binding)
    print(y, scaler.run_with_ort_values(None, {"x": feeds["x"]})[0].numpy())
    print(ort.InferenceSession("dense.onnx").run(None, {"x": [[0, 0, 0, 0]]}))
print([str(warning.message) for warning in caught if warning.filename == __file__])
"""


def test_a_refused_model_falls_back_with_one_warning():
    models.dense(), models.unsupported(), model_with_strings()
    scale = onnx.helper.make_node(
        "Scaler", "x", "y", domain="ai.onnx.ml", scale=[2.0], offset=[1.0]
    )
    ports = [[models.port(name, "f4", [1])] for name in "xy"]
    scaler = onnx.load(models.save("scaler.onnx", [scale], *ports))
    scaler.opset_import.add(domain="ai.onnx.ml", version=1)
    onnx.save(scaler, "scaler.onnx")

    script = write("app.py", FALLING_BACK)
    *results, warnings = run_python(*SWITCH, script).splitlines()
    assert results == run_python(script).splitlines()[:-1]
    assert results[1:5] == ["True"] * 4
    assert warnings.count("falling back") == 2
    assert "has the type string" in warnings
    assert "ai.onnx.ml.Scaler" in warnings


REFUSED_AT_A_RUN = """
import warnings, numpy as np, graphweld, onnxruntime as ort

def refuse(*model, **options):
    raise graphweld.Error("it is too odd")

session = ort.InferenceSession("copy.onnx")
graphweld.compile = refuse
with warnings.catch_warnings(record=True, action="always") as caught:
    print(*(session.run(None, {"x": np.ones(shape, "f4")})[0] for shape in ([], [1], [2])))
print(*(warning.message for warning in caught))
"""


def test_a_refusal_at_a_run_falls_back_too():
    models.copy("f4", [])
    assert run_python(*SWITCH, write("app.py", REFUSED_AT_A_RUN)).splitlines() == [
        "1.0 [1.] [1. 1.]",
        "graphweld is falling back to ONNX Runtime: it is too odd",
    ]


def test_installing_after_the_real_one_was_imported():
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = "dense.ort"
    onnxruntime.InferenceSession(models.dense(), options)
    script = """
import onnxruntime as real, graphweld.onnxruntime as stand_in
stand_in.install(), stand_in.install()
import onnxruntime
sessions = real.InferenceSession("dense.onnx"), onnxruntime.InferenceSession("dense.ort")
want, got = (session.run(None, {"x": [[1, 2, 3, 4]]})[0] for session in sessions)
print(onnxruntime is stand_in, sessions[1].program, abs(got - want).max() < 1e-5)
"""
    assert run_python("-c", script).split() == ["True", "None", "True"]


TOOLS = """
import numpy as np, onnx
from onnxruntime import quantization
from onnxruntime.capi._pybind_state import quantize_matmul_4bits
from onnxruntime.quantization.shape_inference import quant_pre_process

class Samples(quantization.CalibrationDataReader):
    left = [{"x": np.float32([[1, 2, 3, 4]])}, {"x": np.float32([[0, -1, 0, 5]])}]

    def get_next(self):
        return self.left.pop() if self.left else None

quant_pre_process("dense.onnx", "prepared.onnx", skip_symbolic_shape=True)
quantization.quantize_static("prepared.onnx", "int8.onnx", Samples())
graph = onnx.load("int8.onnx").graph
print([node.op_type for node in graph.node])
print([(x.name, np.round(onnx.numpy_helper.to_array(x), 4).tolist()) for x in graph.initializer])
"""


def test_the_real_tools_work():
    models.dense()
    script = write("app.py", TOOLS)
    assert run_python("-W", "error:graphweld", *SWITCH, script) == run_python(script)
