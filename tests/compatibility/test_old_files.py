"""A file of each format version, compiled once for baseline x86-64, must run for ever.

Never write an old file again. For a new version, run this module, which adds its files.
"""

import platform
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx_models import Model, assert_same, ints, peer_results

import graphweld as gw
from tests.python import stateful_models

FOLDER = Path(__file__).parent
LAYOUT = (FOLDER.parents[1] / "src/format/layout.h").read_text()
VERSION = int(re.search(r"format_version = (\d+)", LAYOUT)[1])
FIRST_WITH_STATE = FIRST_WITH_FALLBACKS = 4


def model():
    """It has weights, a dynamic size, a requirement, and each routine of the runtime."""
    m = Model()
    x = m.floats(5, 4, sizes=["n", 4])
    y = m.Relu(m.MatMul(x, m.weights(4, 4)))
    body = m.subgraph(
        lambda b, _, on, v: [on, b.Sin(v), v], np.array(0), np.array(True), m.weights(1, 1)
    )
    chosen = m.If(
        m.feed(np.array(True)),
        then_branch=m.subgraph(lambda b: [b.Neg(y)]),
        else_branch=m.subgraph(lambda b: [y]),
    )
    scores = m.Reshape(m.ReduceSum(x, ints(1)), ints(1, 1, -1))
    outputs = [
        *m.TopK(x, ints(2), axis=0, results=2),
        m.TopK(x, ints(2), largest=0, results=2)[1],
        *m.Loop(m.feed(np.array(3)), "", chosen, body=body, results=2),
        m.NonZero(y),
        m.NonMaxSuppression(m.Unsqueeze(x, ints(0)), scores, ints(3), np.float32([0.1])),
    ]
    proto = m.proto(*outputs)
    proto.metadata_props.add(key="purpose", value="compatibility")
    return proto, m.feeds


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_an_old_file_gives_its_results(version, tmp_path):
    path = shutil.copy(FOLDER / f"version{version}.weld", tmp_path)
    if platform.machine() != "x86_64":
        with pytest.raises(gw.Error, match="the code is for x86_64"):
            gw.load(path)
        return
    proto, feeds = model()
    program = gw.load(path)
    assert program.metadata == {"purpose": "compatibility"}
    assert program.inputs[0].shape == ("n", 4)
    assert_same(program.run(feeds), peer_results(proto, feeds))
    with pytest.raises(gw.Error, match="TopK"):
        program.run(feeds | {"x0": feeds["x0"][:1]})


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the files are for x86-64")
@pytest.mark.parametrize("version", range(FIRST_WITH_STATE, VERSION + 1))
def test_an_old_file_keeps_its_state(version):
    stateful, random = stateful_models.merged_with_dummy(), np.random.default_rng(0)
    stream = gw.load(FOLDER / f"version{version}-state.weld").stream()
    by_hand = stateful_models.ByHand(stateful, 1)
    for count in (3, 20, 1):
        feeds = stateful.feeds(random, 1, stream.length, count)
        assert_same(stream.run(feeds), by_hand.run(feeds))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the files are for x86-64")
@pytest.mark.parametrize("version", range(FIRST_WITH_FALLBACKS, VERSION + 1))
def test_an_old_file_falls_back(version, monkeypatch):
    monkeypatch.setenv("GRAPHWELD_MAX_ARCH", "x86-64")
    proto, feeds = model()
    program = gw.load(FOLDER / f"version{version}-fallback.weld")
    assert_same(program.run(feeds), peer_results(proto, feeds))


def four_bit_model():
    m = Model()
    return m.proto(
        m.MatMul(m.Relu(m.MatMul(m.floats(2, 64), m.weights(64, 80))), m.weights(80, 60))
    )


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the file is for x86-64")
def test_verify_rounds_weights_as_an_old_file_did():
    assert gw.load(FOLDER / "version2-int4.weld").verify(source=four_bit_model()).passed


if __name__ == "__main__":
    with (FOLDER / f"version{VERSION}.weld").open("xb") as file:
        gw.compile(model()[0], arch="x86-64").save(file.name)
    with (FOLDER / f"version{VERSION}-state.weld").open("xb") as file:
        merged = stateful_models.merged_with_dummy()
        gw.compile(merged.proto, arch="x86-64", state=merged.pairs).save(file.name)
    with (FOLDER / f"version{VERSION}-fallback.weld").open("xb") as file:
        gw.compile(model()[0], arch="x86-64-v3,x86-64").save(file.name)
