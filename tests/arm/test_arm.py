"""Code for Arm, and the runtime built for it, under QEMU."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import Model

import graphweld as gw
from tests.conftest import BUILD


def convolutions(m):
    x = m.Relu(m.Conv(m.floats(1, 3, 18, 19), m.weights(24, 3, 3, 3) / 5, pads=[1] * 4))
    x = m.Sigmoid(m.Conv(x, m.weights(24, 24, 3, 3) / 15, m.weights(24), pads=[1] * 4))
    x = m.Conv(x, m.weights(24, 1, 3, 3), group=24, strides=[2, 2])
    yield m.MaxPool(m.Conv(x, m.weights(10, 12, 2, 2), group=2), kernel_shape=[2, 2])


def attention(m):
    x = m.LayerNormalization(m.floats(2, 21, 40), m.weights(40), m.weights(40))
    q, k, v = (m.MatMul(x, m.weights(40, 24) / 9) for _ in range(3))
    yield m.Gelu(m.MatMul(m.Softmax(m.MatMul(q, m.Transpose(k, perm=[0, 2, 1]))), v))


def narrow_weights(m):
    half = m.Cast(m.weights(96, 70).astype(np.float16), to=TensorProto.FLOAT)
    packed = m.random.integers(256, size=(70, 3, 16), dtype=np.uint8)
    sizes = {"K": 96, "N": 70, "block_size": 32, "domain": "com.microsoft"}
    for x in (m.floats(1, 96), m.floats(9, 96)):
        yield from (m.MatMul(x, half), m.MatMulNBits(x, packed, m.weights(70, 3), **sizes))


def bytes_(m):
    image = m.feed(m.random.integers(256, size=(1, 7, 9, 10), dtype=np.uint8))
    weights = m.random.integers(-128, 128, size=(20, 7, 3, 3), dtype=np.int8)
    yield m.ConvInteger(image, weights, np.uint8(9), pads=[1] * 4)
    yield m.MatMulInteger(image, m.random.integers(-128, 128, size=(10, 33), dtype=np.int8))


def run_on(cpu, weld):
    emulator = ["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu"]
    command = [*emulator, BUILD / "tests/bin/run_raw_arm", weld]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def outputs_on(cpu, m, proto, **options):
    """Pairs of an output under the emulator and the reference's."""
    gw.compile(proto, **options).save("model.weld")
    wanted = list(gw.compile(proto, target="reference").run(m.feeds).values())
    for number, array in enumerate(m.feeds.values()):
        array.tofile(f"in{number}")
    for number, array in enumerate(wanted):
        Path(f"out{number}").write_bytes(bytes(array.nbytes))
    result = run_on(cpu, "model.weld")
    assert result.returncode == 0, result.stderr
    return [
        (np.fromfile(f"out{number}", want.dtype).reshape(want.shape), want)
        for number, want in enumerate(wanted)
    ]


@pytest.mark.parametrize(
    ("build", "arch", "cpu"),
    [
        (build, arch, cpu)
        for build in (convolutions, attention, narrow_weights, bytes_)
        for arch, cpu in (("armv8-a", "cortex-a53"), ("armv8-a-dotprod", "neoverse-n1"))
    ]
    + [(bytes_, "armv8-a-i8mm", "max")],
)
def test_agrees_with_the_reference(build, arch, cpu, graphweld):
    m = Model()
    for got, want in outputs_on(cpu, m, m.proto(*build(m)), arch=arch):
        tolerance = 2e-5 if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, want, tolerance, tolerance * np.median(np.abs(want)))


@pytest.mark.parametrize(
    ("arch", "compute", "instruction", "bound"),
    [
        ("armv8-a-dotprod", "int8", "sdot", 2**-6),
        ("armv8-a-i8mm", "int8", "smmla", 2**-6),
        ("armv8-a-i8mm", "bf16", "bfmmla", 2**-7),
    ],
)
def test_cheaper_products_keep_their_bound(arch, compute, instruction, bound, graphweld):
    m = Model()
    rows, weights = m.weights(45, 508), m.weights(508, 523)
    rows[:, 300] *= 1e4
    weights[300, ::2] = 0
    weights[300, 1::2] = 1
    pixels = m.Transpose(m.floats(1, 9, 7, 128), perm=[0, 3, 1, 2])
    proto = m.proto(
        m.MatMul(m.feed(rows), weights),
        m.Conv(pixels, m.weights(262, 128, 3, 3), pads=[1] * 4, strides=[2, 2]),
    )
    (got, want), convolved = outputs_on("max", m, proto, arch=arch, compute=compute)
    for own, exact in ((got[:, ::2], want[:, ::2]), (got, want), convolved):
        assert np.linalg.norm(own - exact) < bound * np.linalg.norm(exact)
    kernels = graphweld.json("explain", "model.weld")["kernels"]
    assert sum(f"instruction {instruction}," in each["schedule"] for each in kernels) == 2


@pytest.mark.parametrize("arch", ["armv8-a-dotprod", "armv8-a-i8mm"])
def test_a_few_rows_multiply_4_bit_weights_as_bytes(arch, graphweld):
    m = Model()
    packed = m.random.integers(256, size=(70, 3, 16), dtype=np.uint8)
    sizes = {"K": 96, "N": 70, "block_size": 32, "domain": "com.microsoft"}
    proto = m.proto(m.MatMulNBits(m.floats(6, 96), packed, m.weights(70, 3), **sizes))
    [(got, want)] = outputs_on("max", m, proto, arch=arch, compute="int8")
    assert np.linalg.norm(got - want) < 2**-7 * np.linalg.norm(want)
    assert "few rows sdot" in graphweld("explain", "model.weld").stdout


def test_a_missing_feature_is_refused(graphweld):
    m = Model()
    gw.compile(m.proto(*bytes_(m)), arch="armv8-a-dotprod").save("model.weld")
    result = run_on("cortex-a53", "model.weld")
    assert result.returncode == 2
    assert "dotprod" in result.stderr
