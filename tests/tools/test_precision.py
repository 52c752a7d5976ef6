"""The lossy options: --weights and --int8."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import Model, peer_results

import graphweld as gw

TABLE_ELEMENTS = 960 * 128


@pytest.fixture
def decoder(graphweld):
    """Its embedding is tied to its last layer."""
    m = Model()
    table = m.name_of(m.weights(960, 128))
    x = m.Tanh(m.Gather(table, m.feed(np.arange(5), ["n"])))
    onnx.save(m.proto(m.MatMul(x, m.Transpose(table))), "decoder.onnx")
    return "decoder.onnx"


@pytest.fixture
def network(graphweld):
    m = Model()
    x = m.Relu(m.Conv(m.floats(1, 3, 10, 10), m.weights(32, 3, 3, 3), m.weights(32), pads=[1] * 4))
    x = m.Relu(m.Add(x, m.Conv(x, m.weights(32, 32, 3, 3) / 17, pads=[1] * 4)))
    onnx.save(m.proto(m.MatMul(m.Flatten(m.GlobalAveragePool(x)), m.weights(32, 10))), "net.onnx")
    Path("data").mkdir()
    for number in range(8):
        np.savez(f"data/{number}.npz", x0=m.weights(1, 3, 10, 10))
    return m.feeds


@pytest.mark.parametrize(
    ("weights", "bytes_each", "drifts"),
    [
        ("fp16", 2, (5e-5, 5e-4)),
        ("bf16", 2, (5e-4, 4e-3)),
        ("int8", 1.02, (2e-3, 2e-2)),
        ("int4", 0.6, (4e-2, 0.2)),
    ],
)
def test_weights_shrink_and_drift_by_their_type(graphweld, decoder, weights, bytes_each, drifts):
    graphweld("compile", decoder, "-o", "small.weld", "--weights", weights)
    stored = graphweld.json("inspect", "small.weld")["weight_bytes"]
    assert stored <= bytes_each * TABLE_ELEMENTS + 5 * 960 * 4  # Few scales are widened.
    for tokens in (1, 40):
        report = graphweld.json("verify", "small.weld", "--source", decoder, "--dim", f"n={tokens}")
        [output] = report["outputs"]
        assert output["error"] < 2e-5
        assert drifts[0] < output["drift"] < drifts[1]


@pytest.mark.parametrize(("weights", "bytes_each"), [("fp16", 2), ("int8", 1), ("int4", 0.6)])
def test_weights_that_branches_share_are_shrunk_once(graphweld, weights, bytes_each):
    m = Model()
    x, shared = m.floats(3, 256), m.name_of(m.weights(256, 960))
    y = m.If(
        m.feed(np.array(False)),
        then_branch=m.subgraph(lambda b: [b.MatMul(x, shared)]),
        else_branch=m.subgraph(lambda b: [b.MatMul(b.Relu(x), shared)]),
    )
    onnx.save(m.proto(y), "merged.onnx")
    graphweld("compile", "merged.onnx", "-o", "small.weld", "--weights", weights)
    stored = graphweld.json("inspect", "small.weld")["weight_bytes"]
    assert stored <= bytes_each * 256 * 960 + 2 * 2 * 960 * 4  # Each branch widens few scales.
    [want] = peer_results(onnx.load("merged.onnx"), m.feeds).values()
    [got] = gw.load("small.weld").run(m.feeds).values()
    assert np.linalg.norm(got - want) < 0.2 * np.linalg.norm(want)
    graphweld("verify", "small.weld", "--source", "merged.onnx")


@pytest.mark.parametrize("compute", ["fp32", "int8"])
def test_int4_keeps_a_copied_embedding_once_and_as_bytes(graphweld, compute):
    m = Model()
    table = m.weights(480, 160)
    x = m.Mul(m.Gather(table, m.feed(np.arange(5), ["n"])), m.weights(160))
    x = m.MatMul(m.Tanh(m.MatMul(x, m.weights(160, 320) / 13)), m.weights(320, 160))
    onnx.save(m.proto(m.MatMul(x, table.T.copy())), "copied.onnx")
    options = ["--weights", "int4", "--compute", compute]
    graphweld("compile", "copied.onnx", "-o", "small.weld", *options)
    least = table.size + 2 * 160 * 320 // 2
    assert least < graphweld.json("inspect", "small.weld")["weight_bytes"] < 1.25 * least
    for tokens in (1, 40):
        check = ["--source", "copied.onnx", "--dim", f"n={tokens}", "--max-drift", "0.2"]
        graphweld("verify", "small.weld", *check)


def test_drift_is_the_distance_from_the_original_and_can_be_limited(graphweld, decoder):
    feeds = {"x0": np.arange(5)}
    [want] = peer_results(onnx.load(decoder), feeds).values()
    [got] = gw.compile(decoder, weights="int4", group_size=64).run(feeds).values()
    drift = np.linalg.norm(got - want) / np.linalg.norm(want)
    report = gw.verify(decoder, feeds, weights="int4", group_size=64, max_drift=1.01 * drift)
    assert report.passed
    assert report.outputs[0].drift == pytest.approx(drift, 1e-3)
    assert not gw.verify(decoder, feeds, weights="int4", group_size=64, max_drift=0.99 * drift)


def test_int8_calibrates_and_multiplies_bytes(graphweld, network):
    options = ["--int8", "--calibration", "data"]
    graphweld("compile", "net.onnx", "-o", "net.weld", *options)
    np.savez("held_out.npz", **network)
    report = graphweld.json(
        "verify", "net.weld", "--source", "net.onnx", "--inputs", "held_out.npz"
    )
    assert 1e-4 < report["outputs"][0]["drift"] < 0.03
    graph = graphweld("explain", "net.onnx", "--emit", "graph", *options).stdout
    assert "constant i8[3, 3, 32, 32]" in graph

    sets = (dict(np.load(path)) for path in sorted(Path("data").iterdir()))
    [got] = gw.compile("net.onnx", int8=True, calibration=sets).run(network).values()
    [want] = gw.load("net.weld").run(network).values()
    np.testing.assert_array_equal(got, want)


def test_the_cache_tells_calibrations_apart(network):
    louder = {"x0": 9 * network["x0"]}
    first, second = (
        gw.compile("net.onnx", int8=True, calibration=[feeds]).run(network)
        for feeds in (network, louder)
    )
    assert not np.array_equal(*first.values(), *second.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--int8"], "give --calibration DIR, a folder of .npz files"),
        (["--int8", "--calibration", "."], "expected .npz files of the model's inputs, but found"),
        (["--int8", "--calibration", "absent"], "absent: expected a folder of .npz files"),
        (["--calibration", "data"], "calibration data has no use without int8"),
        (["--weights", "int3"], "expected fp16, bf16, int8 or int4, but found 'int3'"),
        (["--weights", "fp16", "--group-size", "32"], "a group size needs int8 or int4 weights"),
        (["--weights", "int4", "--group-size", "20"], "multiple of 8 and at least 16, but is 20"),
        (["--max-drift", "0.1"], "a limit on the drift needs a lossy option"),
    ],
)
def test_bad_options_are_named(graphweld, network, options, message):
    assert message in graphweld.error("verify", "net.onnx", *options)


def test_bad_calibration_data_names_its_file(graphweld, network):
    command = ["compile", "net.onnx", "-o", "net.weld", "--int8", "--calibration", "data"]
    np.savez("data/9.npz", x0=np.full((1, 3, 10, 10), np.nan, np.float32))
    assert "data/9.npz: can't calibrate on these inputs" in graphweld.error(*command)
    np.savez("data/9.npz", other=np.zeros(1))
    assert "data/9.npz: " in graphweld.error(*command)
