"""The pack for a machine with a GPU, cut down."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import Model

import graphweld as gw
from bench.gpu.gpu_check.hollow import read_filled, write_hollow
from bench.gpu.gpu_check.models import checked_cases
from bench.gpu.pack import Contents, write_pack
from tests.conftest import BUILD, Command
from tests.gpu.drivers import has_driver, output_on_pocl

CHECK = sys.executable, "-m", "gpu_check", "--patience", "1000"


def unpacked(folder, arch, candidates, only):
    contents = Contents(arch, 1, False, candidates, only)
    write_pack(folder / "pack.tar.gz", contents, Command.path, BUILD / "lib")
    with tarfile.open(folder / "pack.tar.gz") as pack:
        pack.extractall(folder, filter="data")
    return folder / "graphweld-gpu-check"


def assert_all_pass(result, count):
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("| passed |") == 2 * count


@pytest.mark.parametrize(
    ("arch", "only", "count"),
    [
        ("subgroup32", "^small llama|fp32$", 5),
        ("subgroup64", "(block|layer) fp16$|^long|^soft", 4),
        ("twin-sm_80", "^product", 5),
    ],
)
def test_the_checks_pass_on_pocl(arch, only, count, tmp_path):
    pack = unpacked(tmp_path, arch, 1, only)
    assert_all_pass(output_on_pocl(*CHECK, "--runs", "0", cwd=pack), count)


@pytest.mark.parametrize(("arch", "target"), [("sm_80", "cuda"), ("gfx942", "hip")])
def test_the_checks_pass_on_a_gpu(arch, target, tmp_path):
    if not has_driver(target):
        pytest.skip("this needs a device")
    pack = unpacked(tmp_path, arch, 1, r"fp\d\d$|^product")
    command = [*CHECK, "--runs", "0"]
    assert_all_pass(subprocess.run(command, capture_output=True, text=True, cwd=pack), 14)


def test_a_part_that_fails_stops_no_other(tmp_path):
    pack = unpacked(tmp_path, "subgroup32", 2, "^long|^matmul|^resnet50 fp32")
    wanted = pack / "models/long sum fp32.npz"
    np.savez(wanted, **{name: 1.01 * array for name, array in np.load(wanted).items()})
    parts = "--parts", "check", "gpu", "onnxruntime", "cpu"
    result = output_on_pocl(*CHECK, "--runs", "5", *parts, cwd=pack)
    assert result.returncode == 1, result.stdout + result.stderr
    rows = json.loads((pack / "results.json").read_text())["rows"]
    assert {row["part"] for row in rows if "failure" in row} == {"check"}, result.stdout
    assert {row["part"] for row in rows if "ms" in row} == {"gpu", "onnxruntime", "cpu"}
    assert [row["operators_on_cpu"] != [] for row in rows if row["part"] == "onnxruntime"] == [True]
    [trials] = [row["trials"] for row in rows if "trials" in row]
    assert [trial["seconds"] > 0 for trial in trials] == [True, True]
    assert result.stdout.count("FAILED: WRONG values") == 3


def rows_on_mock(pack, *options, **settings):
    """The mock runs no kernel, so all values are wrong."""
    (pack / "libcuda.so.1").symlink_to(BUILD / "tests/lib/libmock_driver.so")
    mock = {"LD_LIBRARY_PATH": str(pack), "MOCK_LOG": str(pack / "log"), "MOCK_DEVICES": "sm_80"}
    command, environment = [*CHECK, "--runs", "5", *options], os.environ | mock | settings
    result = subprocess.run(command, capture_output=True, text=True, cwd=pack, env=environment)
    assert result.returncode == 1, result.stdout + result.stderr
    return json.loads((pack / "results.json").read_text())["rows"]


@pytest.mark.parametrize(("part", "case"), [("check", "product of bytes"), ("gpu", "matmul")])
def test_a_candidate_that_the_tuner_refuses_is_a_failure(part, case, tmp_path):
    pack = unpacked(tmp_path, "sm_80", 2, case)
    rows = rows_on_mock(pack, "--parts", part, MOCK_UNLOADABLE="matmul_0_1")
    [row] = [row for row in rows if row["engine"] == "a candidate for matmul_0"]
    assert "error 500" in row["failure"]
    assert row["part"] == part


@pytest.mark.parametrize(("part", "case"), [("check", "product of bytes"), ("gpu", "matmul")])
def test_a_kernel_that_faults_is_named(part, case, tmp_path):
    pack = unpacked(tmp_path, "sm_80", 1, case)
    rows = rows_on_mock(pack, "--parts", part, MOCK_FAULTY="matmul_0")
    assert rows[-1]["failure"].startswith("the launch matmul_0 failed")


def test_a_refused_graph_is_a_failure(tmp_path):
    pack = unpacked(tmp_path, "sm_80", 1, "^residual block fp32")
    rows = rows_on_mock(pack, "--parts", "check", MOCK_FAILURE="instantiate 801")
    assert "a graph was refused" in rows[-1]["failure"]


def test_a_decoder_is_checked_after_its_graph_was_updated(tmp_path):
    pack = unpacked(tmp_path, "sm_80", 1, "^small llama")
    rows_on_mock(pack, "--runs", "0")
    calls = [line.split()[0] for line in (pack / "log").read_text().splitlines()]
    launches = [call for call in calls if call in ("launch", "update", "replay")]
    assert launches[-2:] == ["update", "replay"]
    network = checked_cases(1)["small llama-step fp16"]()
    keys = np.load(pack / "models/small llama-step fp16.npz")[network.states["keys0"]]
    assert keys.shape[2] > network.inputs["keys0"].shape[2] + 2


def test_noise_replaces_weights_but_no_mask_or_index(graphweld):
    m = Model()
    count = 40_000
    x, mask, order = m.floats(count), np.arange(count) % 7 < 3, np.arange(count) * 7 % count
    weights = 0.01 * np.tile(m.weights(count // 8), 8)  # The pack's own repeat themselves too.
    outputs = m.Mul(x, weights), m.Mul(x, mask.astype(np.float32)), m.Gather(x, order)
    onnx.save(m.proto(*outputs), "m.onnx")
    graphweld("compile", "m.onnx", "-o", "m.weld")
    write_hollow(Path("m.weld"), Path("m.hollow"))
    assert Path("m.hollow").stat().st_size < Path("m.weld").stat().st_size - 0.9 * weights.nbytes
    program = gw.load(memoryview(read_filled(Path("m.hollow"))), check_weights=False)
    values = np.arange(1, count + 1, dtype=np.float32)
    scaled, masked, gathered = program.run({x: values}).values()
    np.testing.assert_array_equal(masked, values * mask)
    np.testing.assert_array_equal(gathered, values[order])
    assert not np.allclose(scaled / values, weights)
    assert np.std(scaled / values) == pytest.approx(0.01, rel=0.1)
