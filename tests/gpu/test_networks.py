"""Small convolutional and transformer models, on each kind of GPU as far as this machine can."""

import subprocess
import sys
import tarfile

import onnx
import pytest
from onnx_models import Model

from bench.gpu.assembly import assemble
from bench.gpu.gpu_check.networks import networks
from bench.gpu.pack import to_onnx, write_pack
from tests.conftest import BUILD, ROOT, Command
from tests.gpu.drivers import DRIVERS, has_driver

SMALL = 1
POCL = ROOT / "scripts/with-pocl.sh"


def output_on_pocl(*words, **options):
    result = subprocess.run([POCL, *words], capture_output=True, text=True, **options)
    if result.returncode == 77:
        pytest.skip(result.stderr)
    return result


def unpacked(folder, arch):
    write_pack(folder / "pack.tar.gz", arch, SMALL, Command.path, BUILD / "lib")
    with tarfile.open(folder / "pack.tar.gz") as pack:
        pack.extractall(folder, filter="data")
    return folder / "graphweld-gpu-check"


def assert_all_pass(result):
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("| passed |") == len(networks(SMALL))


@pytest.mark.parametrize("arch", ["subgroup32", "subgroup64"])
def test_the_pack_passes_on_pocl(arch, tmp_path):
    assert_all_pass(
        output_on_pocl(
            sys.executable, "-m", "gpu_check", "--runs", "0", cwd=unpacked(tmp_path, arch)
        )
    )


@pytest.mark.parametrize(("arch", "target"), [("sm_80", "cuda"), ("gfx942", "hip")])
def test_the_pack_passes_on_a_gpu(arch, target, tmp_path):
    if not has_driver(target):
        pytest.skip("this needs a device")
    command = [sys.executable, "-m", "gpu_check", "--runs", "0"]
    assert_all_pass(
        subprocess.run(command, capture_output=True, text=True, cwd=unpacked(tmp_path, arch))
    )


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", networks(SMALL))
def test_ptxas_takes_every_kernel_without_spills(name, arch, tmp_path):
    onnx.save(to_onnx(networks(SMALL)[name]), tmp_path / "m.onnx")
    kernels = assemble(Command.path, tmp_path / "m.onnx", arch)
    assert kernels
    for kernel in kernels:
        assert kernel.spilled_bytes == 0, kernel
        assert kernel.has_mma == (name.endswith("fp16") and kernel.is_product), kernel


def test_bisect_sees_the_devices_memory(tmp_path):
    onnx.save(to_onnx(networks(SMALL)["long sum fp32"]), tmp_path / "m.onnx")
    command = [Command.path, "verify", tmp_path / "m.onnx", "--target", "opencl", "--bisect"]
    assert output_on_pocl(*command).returncode == 0
    result = output_on_pocl(*command, "--tol", "1e-12")
    assert result.returncode == 1
    assert "The first kernel that is off is" in result.stdout


def test_random_numbers_match_the_reference(graphweld):
    m = Model()
    x = m.floats(3, 50)
    outputs = m.Add(x, m.RandomNormalLike(x)), m.Multinomial(x, sample_size=4)
    onnx.save(m.proto(*outputs), "m.onnx")
    for target in DRIVERS:
        graphweld("compile", "m.onnx", "-o", "m.weld", "--target", target)
    result = output_on_pocl(Command.path, "verify", "m.onnx", "--target", "opencl")
    assert result.returncode == 0, result.stdout + result.stderr


def test_streams_keep_their_state_on_the_device(tmp_path):
    script = """
from tests.python import stateful_models as models, test_streams as streams
for make in (models.concat, models.merged_with_dummy, models.tensor_scatter, models.lstm):
    pair = streams.Pair(models.failing_late(make()), batch=2, target="opencl")
    pair.step(3, 20, index=[1])
    try:
        pair.stream.run(pair.model.feeds(pair.random, 2, 0, 2) | {"index": [2]})
    except streams.gw.Error:
        pair.stream = pair.stream.copy()
        pair.step(1, index=[1])
        print("kept")
"""
    paths = f"{BUILD / 'python'}:{ROOT}:{ROOT / 'tests/import/onnx'}"
    result = output_on_pocl(
        "env", f"PYTHONPATH={paths}", sys.executable, "-c", script, cwd=tmp_path
    )
    assert result.stdout.split() == ["kept"] * 4, result.stderr
