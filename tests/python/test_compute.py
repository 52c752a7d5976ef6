"""The option `compute`, through each front."""

import numpy as np
import onnx
import pytest
from onnx_models import Model

import graphweld as gw

# Any machine can explain code for it.
VNNI = ("--arch", "x86-64-v4-vnni")


def save(m, *outputs):
    onnx.save(m.proto(*outputs), "model.onnx")
    return "model.onnx"


def two_layers(dtype=np.float32):
    m = Model()
    x = m.feed(m.weights(40, 256).astype(dtype))
    for _ in range(2):
        x = m.Tanh(m.MatMul(x, (m.weights(256, 256) / 16).astype(dtype)))
    return save(m, x), m.feeds


def four_bits(**attributes):
    m = Model()
    packed = m.random.integers(256, size=(256, 8, 16), dtype=np.uint8)
    sizes = {"K": 256, "N": 256, "block_size": 32, "domain": "com.microsoft"}
    x = m.MatMulNBits(m.floats(200, 256), packed, 1 + m.weights(256, 8) ** 2, **sizes, **attributes)
    return save(m, x)


def computes(graphweld, path, *options):
    return {each["compute"] for each in graphweld.json("explain", path, *VNNI, *options)["kernels"]}


@pytest.mark.parametrize(
    ("asked", "used"),
    [("fp32", "fp32"), ("fp16", "fp16"), ("bf16", "fp16"), ("int8", "int8"), ("model", "fp32")],
)
def test_each_kernel_is_at_least_as_accurate_as_asked(graphweld, monkeypatch, asked, used):
    path, _ = two_layers()
    assert computes(graphweld, path) == {"fp32"}
    assert computes(graphweld, path, "--compute", asked) == {used}
    monkeypatch.setenv("GRAPHWELD_COMPUTE", asked)
    assert computes(graphweld, path) == {used}
    assert computes(graphweld, path, "--compute", "fp32") == {"fp32"}


@pytest.mark.parametrize(
    ("build", "used"),
    [
        (lambda: two_layers()[0], "fp32"),
        (lambda: two_layers(np.float16)[0], "fp16"),
        (four_bits, "fp32"),
        (lambda: four_bits(accuracy_level=2), "fp16"),
        (lambda: four_bits(accuracy_level=4), "int8"),
    ],
)
def test_a_models_own_accuracy_is_offered_but_not_taken_unasked(graphweld, build, used):
    path = build()
    assert computes(graphweld, path) == {"fp32"}
    assert computes(graphweld, path, "--compute", "model") == {used}
    offer = graphweld("compile", path, "-o", "m.weld", *VNNI).stderr
    assert ("--compute model" in offer) == (used != "fp32")
    assert "--compute" not in graphweld("compile", path, "-o", "m.weld", "--compute=fp32").stderr


@pytest.mark.parametrize(("compute", "most_drift"), [("fp16", 1e-3), ("int8", 3e-2)])
def test_verify_reports_the_drift_and_still_notices_other_weights(graphweld, compute, most_drift):
    path, feeds = two_layers()
    np.savez("inputs.npz", **feeds)
    graphweld("compile", path, "-o", "m.weld", "--compute", compute)
    check = ("verify", "m.weld", "--source", path, "--inputs", "inputs.npz")
    [output] = graphweld.json(*check)["outputs"]
    [got] = gw.load("m.weld").run(feeds).values()
    [want] = gw.compile(path, target="reference").run(feeds).values()
    drift = np.linalg.norm(got - want) / np.linalg.norm(want)
    assert output["drift"] == pytest.approx(drift, rel=1e-2)
    assert drift < most_drift
    graphweld(*check, "--max-drift", drift / 2, status=1)
    graphweld("verify", path, "--compute", compute, "--bisect")

    changed = onnx.load(path)
    weights = onnx.numpy_helper.to_array(changed.graph.initializer[1]).copy()
    weights[:, 7] = weights[:, 8]
    changed.graph.initializer[1].raw_data = weights.tobytes()
    onnx.save(changed, path)
    graphweld(*check, status=1)


def test_verify_fails_a_model_that_any_such_rounding_would_ruin(graphweld):
    m = Model()
    x, weights = m.floats(40, 256), m.weights(256, 256)
    nearly = weights + m.weights(256, 256) / 100
    path = save(m, m.Sub(m.MatMul(x, weights), m.MatMul(x, nearly)))
    graphweld("verify", path)
    rounded = (
        graphweld.json("explain", path, "--compute", "int8")["kernels"][0]["compute"] == "int8"
    )
    graphweld("verify", path, "--compute", "int8", status=int(rounded))


def test_python_compiles_the_same_and_caches_each_apart(graphweld):
    path, feeds = two_layers()
    for compute in ("int8", "fp32"):
        graphweld("compile", path, "-o", "m.weld", "--compute", compute)
        [got] = gw.compile(path, compute=compute).run(feeds).values()
        np.testing.assert_array_equal(got, *gw.load("m.weld").run(feeds).values())


def test_an_unknown_value_is_refused(graphweld):
    path, _ = two_layers()
    assert "--compute: expected fp32" in graphweld.error("explain", path, "--compute", "fp8")
    assert "GRAPHWELD_COMPUTE" in graphweld.error(
        "explain", path, environment={"GRAPHWELD_COMPUTE": "half"}
    )
    with pytest.raises(gw.Error, match="compute: expected fp32"):
        gw.compile(path, compute="int4")
