"""How the runtime uses CUDA's and HIP's drivers, which a mock stands in for."""

from pathlib import Path

import onnx
import pytest
from onnx_models import Model

import graphweld as gw
from tests.conftest import BUILD
from tests.gpu.drivers import DRIVERS, has_driver

WEIGHT_BYTES = 2 * 48 * 48 * 4


def two_layers():
    m = Model()
    hidden = m.Softmax(m.MatMul(m.floats(5, 48), m.weights(48, 48)))
    onnx.save(
        m.proto(m.Softmax(m.Erf(m.MatMul(m.MatMul(hidden, m.weights(48, 48)), m.floats(48, 200))))),
        "m.onnx",
    )
    return "m.onnx"


@pytest.fixture(params=DRIVERS)
def mock(request, graphweld, tmp_path):
    """The environment in which `m.weld` runs on the mock."""
    graphweld("compile", two_layers(), "-o", "m.weld", "--target", request.param)
    (tmp_path / DRIVERS[request.param]).symlink_to(BUILD / "tests/lib/libmock_driver.so")
    return {"LD_LIBRARY_PATH": str(tmp_path), "MOCK_LOG": str(tmp_path / "log")}


def test_weights_go_once_and_nothing_waits_between_kernels(graphweld, mock):
    kernels = len(graphweld.json("explain", "m.weld")["kernels"])
    graphweld("perf", "m.weld", "-n", 3, environment=mock)
    lines = Path("log").read_text().splitlines()
    calls = [line.split()[0] for line in lines]
    assert lines.count(f"upload {WEIGHT_BYTES}") == 1
    # The weights, the arena, the statuses, two inputs and an output.
    assert calls.count("allocate") == calls.count("free") == 6
    assert calls.count("load") == calls.count("unload")
    bursts = "".join("k" if call == "launch" else " " for call in calls).split()
    assert kernels > 1
    assert len(bursts) > 3
    assert set(bursts) == {"k" * kernels}


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("start 100", "driver finds no device"),
        ("start 35", "driver reports error 35 in"),
        ("allocate 2", f"device for {WEIGHT_BYTES} more bytes"),
        ("load 209", "ModuleLoadData: made up"),
        ("launch 701", "LaunchKernel: made up"),
        ("download 700", "driver reports error 700 in"),
    ],
)
def test_a_failure_names_its_cause(graphweld, mock, failure, message):
    assert message in graphweld.error(
        "perf", "m.weld", environment=mock | {"MOCK_FAILURE": failure}
    )


@pytest.mark.parametrize("target", DRIVERS)
def test_without_a_driver_a_program_can_only_be_saved(graphweld, target):
    if has_driver(target):
        pytest.skip("this machine has the driver")
    program = gw.compile(two_layers(), target=target)
    program.save("m.weld")
    assert f"{target} with" in graphweld("inspect", "m.weld").stdout
    assert f"no {target.upper()} driver was found" in graphweld.error("perf", "m.weld")
