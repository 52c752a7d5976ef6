"""One program for several CPUs. Each of its architectures is run, against ONNX Runtime."""

import platform
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import Model, assert_same, peer_results

import graphweld as gw
from tests.arm.test_arm import attention, bytes_, convolutions, narrow_weights
from tests.python import stateful_models

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="portable is for x86-64")

PORTABLE = ["x86-64-v4-vnni", "x86-64-v3", "x86-64-v2"]


def large_products(m):
    image = m.floats(1, 96, 12, 12, sizes=["batch", 96, 12, 12])
    image = m.Relu(m.Conv(image, m.weights(192, 96, 3, 3) / 30, pads=[1] * 4))
    image = m.Conv(image, m.weights(400, 192, 1, 1) / 15)
    rows = m.GlobalAveragePool(image)
    yield m.MatMul(m.Flatten(rows), m.weights(400, 1000) / 20)
    tokens = m.floats(19, 520, sizes=["tokens", 520])
    yield from (m.MatMul(tokens, m.weights(520, width) / 23) for width in (576, 100))


def saved(build, **options):
    m = Model()
    proto = m.proto(*build(m))
    gw.compile(proto, **{"arch": "portable"} | options).save("model.weld")
    return m.feeds, peer_results(proto, m.feeds)


def each_architecture(monkeypatch):
    """The file, loaded with each limit in turn."""
    for arch in PORTABLE:
        monkeypatch.setenv("GRAPHWELD_MAX_ARCH", arch)
        yield gw.load("model.weld")


@pytest.mark.usefixtures("graphweld")
@pytest.mark.parametrize("build", [convolutions, attention, narrow_weights, bytes_, large_products])
def test_each_architecture_is_right(build, monkeypatch):
    feeds, want = saved(build)
    for program in each_architecture(monkeypatch):
        assert_same(program.run(feeds), want)


@pytest.mark.usefixtures("graphweld")
@pytest.mark.parametrize(
    ("options", "bound"),
    [
        ({"compute": "fp16"}, 2e-3),
        ({"compute": "int8"}, 5e-2),
        ({"weights": "int8"}, 3e-2),
        ({"weights": "int4", "compute": "int8"}, 0.3),
    ],
)
def test_each_architecture_keeps_a_lossy_bound(options, bound, monkeypatch):
    feeds, want = saved(large_products, **options)
    for program in each_architecture(monkeypatch):
        for name, got in program.run(feeds).items():
            assert np.linalg.norm(got - want[name]) < bound * np.linalg.norm(want[name])


def test_the_weights_are_held_once(graphweld, monkeypatch):
    saved(large_products, arch=PORTABLE[0])
    alone = graphweld.json("inspect", "model.weld")
    saved(large_products, arch=PORTABLE[::-1])
    together = graphweld.json("inspect", "model.weld")
    assert (alone["architectures"], together["architectures"]) == (PORTABLE[:1], PORTABLE)
    assert together["weight_bytes"] == alone["weight_bytes"]
    assert "avx" not in together["cpu_features"]
    monkeypatch.setenv("GRAPHWELD_MAX_ARCH", "x86-64-v2")
    assert "strips" in graphweld("explain", "model.weld").stdout


@pytest.mark.usefixtures("graphweld")
def test_each_architecture_keeps_state(monkeypatch):
    model, random = stateful_models.merged_with_dummy(), np.random.default_rng(0)
    gw.compile(model.proto, arch="portable", state=model.pairs).save("model.weld")
    for program in each_architecture(monkeypatch):
        stream, by_hand = program.stream(), stateful_models.ByHand(model, 1)
        for count in (3, 1):
            feeds = model.feeds(random, 1, stream.length, count)
            assert_same(stream.run(feeds), by_hand.run(feeds))


def test_an_old_cpu_runs_the_oldest_code_and_an_older_one_is_refused(graphweld):
    feeds, want = saved(convolutions)
    np.savez("in.npz", **feeds)

    def run_on(cpu):
        words = [graphweld.path, "run", "model.weld", "--inputs", "in.npz", "-o", "out.npz"]
        return subprocess.run(["qemu-x86_64", "-cpu", cpu, *words], capture_output=True, text=True)

    assert run_on("Nehalem").returncode == 0
    assert_same(dict(np.load("out.npz")), want)
    refusal = run_on("core2duo")
    assert refusal.returncode == 2
    assert "this machine lacks: sse4.1, sse4.2, popcnt" in refusal.stderr


def test_the_limit_also_holds_for_compiling(graphweld, monkeypatch):
    monkeypatch.setenv("GRAPHWELD_MAX_ARCH", "x86-64")
    saved(attention, arch="native")
    assert graphweld.json("inspect", "model.weld")["architectures"] == ["x86-64"]
    saved(attention)
    with pytest.raises(gw.Error, match="needs more than x86-64, which GRAPHWELD_MAX_ARCH allows"):
        gw.load("model.weld")


@pytest.mark.parametrize(
    ("words", "limit", "message"),
    [
        (["--arch", "x86-64-v3,armv8-a"], "", "one file can't hold both"),
        (["--arch", "sm_80,sm_90"], "", "one file can't hold both"),
        (["--arch", "x86-64-v3,"], "", "unknown architecture ''"),
        (["--arch", "portable", "--tune", 1], "", "tuning is for one architecture"),
        ([], "z80", "GRAPHWELD_MAX_ARCH: expected one of x86-64,"),
    ],
)
def test_bad_choices_are_refused(graphweld, words, limit, message):
    m = Model()
    onnx.save(m.proto(*attention(m)), "model.onnx")
    environment = {"GRAPHWELD_MAX_ARCH": limit}
    assert message in graphweld.error(
        "compile", "model.onnx", "-o", "model.weld", *words, environment=environment
    )
    assert not Path("model.weld").exists()
