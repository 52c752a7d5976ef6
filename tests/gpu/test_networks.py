"""Small convolutional and transformer models, on each kind of GPU as far as this machine can."""

import onnx
import pytest
from onnx_models import Model

from bench.gpu.assembly import assemble
from bench.gpu.gpu_check.networks import networks
from bench.gpu.gpu_check.onnx_file import to_onnx
from bench.gpu.gpu_check.products import products
from bench.gpu.pack import Contents
from tests.conftest import Command
from tests.gpu.drivers import DRIVERS, output_on_pocl

SMALL = 1


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "gfx942"])
@pytest.mark.parametrize("name", networks(SMALL))
def test_every_kernel_assembles_without_spills(name, arch, tmp_path):
    onnx.save(to_onnx(networks(SMALL)[name]), tmp_path / "m.onnx")
    kernels = assemble(Command.path, tmp_path / "m.onnx", arch)
    assert kernels
    for kernel in kernels:
        assert kernel.spilled_bytes == 0, kernel
    if arch != "gfx942":  # Whose matrix units also multiply fp32.
        assert any(kernel.uses_matrix_units for kernel in kernels) == name.endswith("fp16")


@pytest.mark.parametrize(
    ("name", "instruction", "weight_bits"),
    [
        ("product in bf16", "f32.bf16.bf16", 16),
        ("product in tf32", "f32.tf32.tf32", 32),
        ("product of bytes", "s32.u8.s8", 8),
        ("product with 4-bit weights", "f32.f16.f16", 4),
        ("product with 8-bit weights", "f32.f16.f16", 8),
    ],
)
def test_the_packs_products_reach_what_they_are_for(graphweld, name, instruction, weight_bits):
    network = products(Contents.scale)[name]
    onnx.save(to_onnx(network), "m.onnx")
    options = "--arch", "sm_80", *(["--compute", network.compute] if network.compute else [])
    assert instruction in graphweld("explain", "m.onnx", "--emit", "asm", *options).stdout
    graphweld("compile", "m.onnx", "-o", "m.weld", *options)
    elements = sum(array.size for array in network.constants.values())
    assert 8 * graphweld.json("inspect", "m.weld")["weight_bytes"] < 1.5 * weight_bits * elements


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
