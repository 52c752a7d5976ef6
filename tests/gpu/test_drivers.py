"""How the runtime uses CUDA's and HIP's drivers, which a mock stands in for."""

import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from onnx_models import Model

import graphweld as gw
from bench.gpu.gpu_check.models import gpu_cases
from bench.gpu.gpu_check.onnx_file import to_onnx
from tests.conftest import BUILD, ROOT
from tests.gpu.drivers import DRIVERS, has_driver

WEIGHT_BYTES = 2 * 48 * 48 * 4
ARCHS = {"cuda": "sm_80", "hip": "gfx942"}
# The oldest name that HIP's library goes by.
FILES = DRIVERS | {"hip": "libamdhip64.so.5"}

PRELUDE = """
import os, numpy as np, graphweld as gw
def mark():
    with open(os.environ["MOCK_LOG"], "a") as log:
        print("mark", file=log)
program = gw.load("m.weld")
feeds = {port.name: np.ones(port.shape, port.dtype) for port in program.inputs}
"""


def two_layers():
    m = Model()
    hidden = m.Softmax(m.MatMul(m.floats(5, 48), m.weights(48, 48)))
    onnx.save(
        m.proto(m.Softmax(m.Erf(m.MatMul(m.MatMul(hidden, m.weights(48, 48)), m.floats(48, 200))))),
        "m.onnx",
    )
    return "m.onnx"


@pytest.fixture(params=DRIVERS)
def target(request):
    return request.param


@pytest.fixture
def mock(target, graphweld, tmp_path):
    """The environment in which `m.weld` runs on the mock."""
    if target == "hip" and has_driver(target):
        pytest.skip("the real driver would be found first")
    graphweld("compile", two_layers(), "-o", "m.weld", "--arch", ARCHS[target])
    (tmp_path / FILES[target]).symlink_to(BUILD / "tests/lib/libmock_driver.so")
    return {
        "LD_LIBRARY_PATH": str(tmp_path),
        "MOCK_LOG": str(tmp_path / "log"),
        "MOCK_DEVICES": ARCHS[target],
        "PYTHONPATH": f"{BUILD / 'python'}:{ROOT}",
    }


def calls_between_marks(script, environment):
    """The script's output, and the lines that the mock logs after each of its calls of mark()."""
    command = [sys.executable, "-c", PRELUDE + script]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout, [x.splitlines() for x in Path("log").read_text().split("mark\n")[1:]]


def names(lines):
    return [line.split()[0] for line in lines]


def test_weights_go_once_and_all_is_released(graphweld, mock):
    graphweld("perf", "m.weld", "-n", 3, environment=mock)
    lines = Path("log").read_text().splitlines()
    calls = names(lines)
    assert lines.count(f"upload {WEIGHT_BYTES}") == 1
    # The weights, the arena, the statuses, two inputs and an output.
    assert calls.count("allocate") == calls.count("free") == 6
    for start, end in [("load", "unload"), ("graph", "end_graph"), ("instantiate", "end_instance")]:
        assert calls.count(start) == calls.count(end) > 0


def test_a_run_is_one_graph_and_one_wait(graphweld, mock):
    script = """
there = {name: program.to_device(array) for name, array in feeds.items()}
for given, on_device in [(feeds, False)] * 3 + [(there, True)] * 3:
    mark()
    program.run(given, on_device=on_device)
mark()
"""
    kernels = len(graphweld.json("explain", "m.weld")["kernels"])
    _, runs = calls_between_marks(script, mock)
    assert names(runs[0]).count("launch") == names(runs[1]).count("node") == kernels
    assert names(runs[2]) == ["upload", "upload", "replay", "download", "download", "wait"]
    # Only the statuses come back.
    assert names(runs[5]) == ["replay", "download", "wait"]


@pytest.mark.parametrize(
    "reason", [{"GRAPHWELD_GPU_GRAPHS": "0"}, {"MOCK_FAILURE": "instantiate 801"}]
)
def test_without_graphs_kernels_are_launched_one_by_one(graphweld, mock, reason):
    graphweld("perf", "m.weld", "-n", 3, environment=mock | reason)
    calls = names(Path("log").read_text().splitlines())
    assert calls.count("instantiate") <= 1
    assert "replay" not in calls
    assert calls.count("launch") > 3 * len(graphweld.json("explain", "m.weld")["kernels"])


def test_a_refused_graph_is_an_error_on_request(graphweld, mock):
    strict = mock | {"GRAPHWELD_GPU_GRAPHS": "1", "MOCK_FAILURE": "instantiate 801"}
    message = graphweld.error("perf", "m.weld", "-n", 3, environment=strict)
    assert "a graph was refused" in message
    assert "error 801" in message


def calls_of_decoder(graphweld, mock, target, steps):
    network = gpu_cases(False)["llama-step batch 1"]()
    onnx.save(to_onnx(network), "step.onnx")
    states = [f"--state={name}={result}" for name, result in network.states.items()]
    graphweld("compile", "step.onnx", "-o", "m.weld", "--arch", ARCHS[target], *states)
    script = f"s = program.stream()\nfor _ in range({steps}):\n mark()\n s.run(feeds)\nmark()"
    return calls_between_marks(script, mock)[1]


def test_only_hips_graph_is_made_anew_after_many_updates(graphweld, mock, target):
    steps = calls_of_decoder(graphweld, mock, target, 2000)
    calls = [name for step in steps[:-1] for name in names(step)]
    assert 9000 < calls.count("update") < 16000
    assert calls.count("end_instance") == calls.count("instantiate") - 1 == (target == "hip")


def test_a_decoders_steps_update_one_graph(graphweld, mock, target):
    steps = calls_of_decoder(graphweld, mock, target, 14)
    kernels = names(steps[0]).count("launch")
    assert sum(names(step).count("instantiate") for step in steps) == 1
    for step in map(names, steps[4:-1]):
        assert (step.count("replay"), step.count("wait"), step.count("launch")) == (1, 1, 0)
        assert 0 < step.count("update") <= kernels / 2


def test_a_kernel_that_faults_is_named(graphweld, mock):
    kernel = graphweld.json("explain", "m.weld")["kernels"][1]
    faulty = mock | {"MOCK_FAULTY": kernel["name"]}
    message = graphweld.error("perf", "m.weld", "--kernels", environment=faulty)
    assert f"the launch {kernel['name']} failed" in message
    assert kernel["schedule"] in message


@pytest.mark.parametrize("suffix", ["", "_1"], ids=["untuned", "candidate"])
def test_the_tuner_names_a_schedule_that_faults(graphweld, mock, suffix):
    graphweld(
        "compile", "m.onnx", "-o", "m.weld", "--arch", mock["MOCK_DEVICES"], "--candidates", 3
    )
    kernel = graphweld.json("explain", "m.weld")["kernels"][1]
    script = "try:\n program.tune(feeds, 100)\nexcept gw.Error as error:\n print(error)"
    output, _ = calls_between_marks(script, mock | {"MOCK_FAULTY": kernel["name"] + suffix})
    cause, schedule = output.strip().split(". Its schedule is: ")
    assert cause.startswith(f"the launch {kernel['name']} failed")
    assert "error 700" in cause
    assert (schedule == kernel["schedule"]) == (suffix == "")


@pytest.mark.parametrize("target", ["hip"])
def test_a_driver_that_is_already_loaded_is_preferred(graphweld, mock):
    Path(DRIVERS["hip"]).symlink_to(BUILD / "lib/libgraphweld_runtime.so")
    assert "too old" in graphweld.error("perf", "m.weld", environment=mock)
    script = f"import ctypes; ctypes.CDLL('{FILES['hip']}')" + PRELUDE
    subprocess.run([sys.executable, "-c", script], env=os.environ | mock, check=True)


def test_a_foreign_tensor_is_told_our_stream_and_is_aligned(mock):
    script = """
import ctypes
pointer = ctypes.pythonapi.PyCapsule_GetPointer
pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
class Foreign:
    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__
    def __dlpack__(self, stream):
        print(stream > 2)
        capsule = self.array.__dlpack__()
        tensor = (ctypes.c_uint64 * 6).from_address(pointer(capsule, b"dltensor"))
        ctypes.c_int64.from_address(tensor[3]).value = 5  # Its first size.
        tensor[5] = 4  # Its offset in bytes.
        return capsule
foreign = Foreign(program.to_device(np.ones((6, 48), np.float32)))
mark()
program.run(feeds | {"x0": foreign})
"""
    output, [run] = calls_between_marks(script, mock)
    assert output == "True\n"
    assert f"copy {5 * 48 * 4}" in run


def test_a_lent_output_is_waited_for_before_its_memory_is_used_again(mock):
    script = """
for lends in (False, True, False):
    [result] = program.run(feeds, on_device=True).values()
    capsule = lends and result.__dlpack__(stream=1)
    del result, capsule
    mark()
"""
    _, runs = calls_between_marks(script, mock)
    assert ["wait_for_all" in names(run) for run in runs[:2]] == [False, True]


def test_the_c_api_queues_in_the_callers_stream(mock, target):
    script = f"""
from ctypes import byref, c_void_p
from pathlib import Path
from bench.gpu.gpu_check import runtime as c
Path("lib").mkdir()
Path("lib/libgraphweld_runtime.so").symlink_to("{BUILD}/lib/libgraphweld_runtime.so")
runtime = c.Runtime(Path("lib").absolute())
context = c.Context(runtime, runtime.load(Path("m.weld"), 0), feeds, [], True)
context._call("gw_context_set_device_stream", c_void_p(4242))
mark()
context.run()
context.run()
mark()
try:
    on_host = c._tensor(feeds["x0"], feeds["x0"].ctypes.data)
    context._call("gw_context_set_device_input", b"x0", byref(on_host))
except RuntimeError as error:
    print(error)
"""
    output, [runs, _] = calls_between_marks(script, mock)
    queued = {line for line in runs if line.split()[0] in ("launch", "replay", "wait")}
    assert queued == {"launch 4242", "replay 4242", "wait 4242"}
    assert ("is not in the memory of CUDA device 0" in output) == (target == "cuda")


def test_a_forked_child_never_calls_the_driver(mock):
    script = """
kept = program.run(feeds, on_device=True), program.run(feeds)
mark()
if os.fork() == 0:
    for use in (lambda: program.run(feeds), lambda: gw.load("m.weld")):
        try:
            use()
        except gw.Error as error:
            print(error, flush=True)
    del program, kept
    os._exit(0)
assert os.wait()[1] == 0
mark()
"""
    output, [in_child, _] = calls_between_marks(script, mock)
    assert output.count("can't be used in a process that was forked") == 2
    assert in_child == []


def test_the_first_device_that_suits_is_taken(graphweld, mock, target):
    devices = {"cuda": "sm_75 sm_90 sm_80", "hip": "gfx90a gfx942 gfx942"}[target]
    environment = mock | {"MOCK_DEVICES": devices}
    for options, number in [((), 1), (("--device", 2), 2)]:
        graphweld("run", "m.weld", "--seed", 0, *options, environment=environment)
        lines = Path("log").read_text().splitlines()
        assert {x.split()[1] for x in lines if x.startswith(("retain", "on_"))} == {str(number)}
        Path("log").unlink()
    message = graphweld.error("perf", "m.weld", "--device", 0, environment=environment)
    assert "device 0 (Mock 0), as it is a" in message
    assert f"{devices.split()[0]}, and the code is for {ARCHS[target]}" in message
    assert "device number 3: the driver finds 0 (Mock 0), 1" in graphweld.error(
        "perf", "m.weld", "--device", 3, environment=environment
    )


@pytest.mark.parametrize("target", ["cuda"])
def test_the_drivers_compile_log_is_shown(graphweld, mock):
    failing = mock | {"MOCK_FAILURE": "load 218"}
    assert "says: line 7: no such instruction" in graphweld.error(
        "perf", "m.weld", environment=failing
    )


@pytest.mark.parametrize("option", ["--device", "--candidates"])
def test_a_cpu_refuses_what_only_a_gpu_has(graphweld, option):
    assert "GPU" in graphweld.error("perf", two_layers(), option, 1)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("start 100", "driver finds no device"),
        ("start 35", "driver reports error 35 in"),
        ("allocate 2", f"device for {WEIGHT_BYTES} more bytes"),
        ("load 209", ": made up"),
        ("launch 701", "LaunchKernel: made up"),
        ("download 700", "driver reports error 700 in"),
    ],
)
def test_a_failure_names_its_cause(graphweld, mock, failure, message):
    assert message in graphweld.error(
        "perf", "m.weld", environment=mock | {"MOCK_FAILURE": failure}
    )


def test_without_a_driver_a_program_can_only_be_saved(graphweld, target):
    if has_driver(target):
        pytest.skip("this machine has the driver")
    program = gw.compile(two_layers(), target=target)
    program.save("m.weld")
    assert f"{target} with" in graphweld("inspect", "m.weld").stdout
    assert f"no {target.upper()} driver was found" in graphweld.error("perf", "m.weld")
