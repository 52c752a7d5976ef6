"""Short files that ask for too much are refused, in little time and memory."""

import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import Model, assert_same, floats, ints, peer_results

from tests.conftest import IS_SANITIZED, Command


def limit_resources():
    """The system ends a process that passes these. A sanitizer reserves terabytes of addresses."""
    resource.setrlimit(resource.RLIMIT_CPU, (300, 300) if IS_SANITIZED else (60, 60))
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))


def capped(proto, *words):
    Path("model.onnx").write_bytes(proto.SerializeToString())
    command = [Command.path, words[0], "model.onnx", *words[1:]]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_resources)


def calls(m, levels, copies):
    """Functions that each call the next one `copies` times."""
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    for level in range(levels):
        operator, domain = (f"F{level + 1}", "own") if level + 1 < levels else ("Neg", "")
        nodes = [
            helper.make_node(operator, [f"t{i}"], [f"t{i + 1}"], domain=domain)
            for i in range(copies)
        ]
        m.functions.append(
            helper.make_function("own", f"F{level}", ["t0"], [f"t{copies}"], nodes, opsets)
        )
    return m.F0(m.floats(2), domain="own")


def add_branches(node, levels):
    """Python's protobuf copies only shallow messages, so these grow in place."""
    for level in range(levels):
        for side in ("else", "then"):
            graph = node.attribute.add(name=f"{side}_branch", type=onnx.AttributeProto.GRAPH).g
            name = graph.output.add(name=f"{side}{level}").name
            operator, operand = (
                ("If", "x1") if side == "then" and level + 1 < levels else ("Neg", "x0")
            )
            inner = graph.node.add(op_type=operator, input=[operand], output=[name])
        node = inner


def repeated(step, count, x):
    for _ in range(count):
        x = step(x)
    return x


def paired_sizes(m, count):
    """Each padded size is a sum, so their product has 2^count terms."""
    x = m.floats(*[1] * count, sizes=[f"a{i}" for i in range(count)])
    return m.Reshape(m.Pad(x, ints(*[1] * 2 * count)), ints(-1))


EXCESSES = {
    "expected at most 32 axes in a tensor, but found 33": lambda m: m.Reshape(
        m.floats(1), ints(*[1] * 33)
    ),
    "expected at most 2^48 elements": lambda m: m.Expand(m.floats(1), ints(2**40, 2**40)),
    "expected at most 2^48 elements, but found the shape [0,": lambda m: m.ConstantOfShape(
        ints(0, 2**62, 2**62)
    ),
    "is too large": lambda m: m.Pad(m.floats(2), ints(2**63 - 1, 2**63 - 1)),
    "has, or expands to, more than 1000000 nodes": lambda m: calls(m, 40, 2),
    "function calls nest more than 64 deep": lambda m: calls(m, 5000, 1),
}


@pytest.mark.parametrize("message", EXCESSES)
def test_past_a_limit(message):
    m = Model()
    result = capped(m.proto(EXCESSES[message](m)), "compile", "-o", "out.weld")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert message in result.stderr


LONG_FORMULAS = {
    "wide": lambda m: paired_sizes(m, 12),
    "deep": lambda m: repeated(
        lambda x: m.Pad(m.Slice(x, ints(2), ints(10**6)), ints(3, 0)), 300, m.floats(9, sizes=["n"])
    ),
}


@pytest.mark.parametrize("name", LONG_FORMULAS)
def test_a_size_has_no_limit_to_pass(name):
    m = Model()
    proto = m.proto(LONG_FORMULAS[name](m))
    np.savez("in.npz", **m.feeds)
    result = capped(proto, "run", "--inputs", "in.npz", "-o", "out.npz")
    assert result.returncode == 0, result.stderr
    assert_same(dict(np.load("out.npz")), peer_results(proto, m.feeds))


@pytest.mark.parametrize(("levels", "status"), [(64, 0), (65, 2)])
def test_subgraphs_nest_up_to_the_limit(levels, status):
    m = Model()
    m.floats(2)
    proto = m.proto(m.If(m.feed(np.array(True))))
    add_branches(proto.graph.node[0], levels)
    result = capped(proto, "run", "--fill", "x0=3", "--fill", "x1=1", "-o", "out.npz")
    assert result.returncode == status, result.stderr
    if status == 0:
        assert [array.tolist() for array in np.load("out.npz").values()] == [[-3, -3]]
    else:
        assert "subgraphs and function calls nest more than 64 deep" in result.stderr


UNFOLDED = {
    "a vast constant": lambda m: m.Add(m.ConstantOfShape(ints(2**20, 2**20)), m.floats(1)),
    "a vast range": lambda m: m.Range(np.array(0), np.array(2**40), np.array(1)),
    "a vast sum": lambda m: m.ReduceSum(m.Expand(floats(1, 2), ints(2**40, 2))),
    "a vast window": lambda m: m.MaxPool(
        m.weights(1, 1, 2, 2), kernel_shape=[2**20] * 2, pads=[2**19] * 4
    ),
}


@pytest.mark.parametrize("name", UNFOLDED)
def test_folding_leaves_what_is_vast_for_the_run(name):
    m = Model()
    result = capped(m.proto(UNFOLDED[name](m)), "compile", "-o", "out.weld")
    assert result.returncode == 0, result.stderr
    assert Path("out.weld").stat().st_size < 100_000


def test_an_archive_that_overstates_its_size_takes_no_memory_for_it():
    m = Model()
    proto = m.proto(m.Neg(m.floats(2)))
    with zipfile.ZipFile("in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("x0.npy", "w") as entry:
            np.save(entry, m.feeds["x0"])
        archive.filelist[0].file_size = 2**40
    result = capped(proto, "run", "--inputs", "in.npz")
    assert result.returncode == 2
    assert "array 'x0': the data is damaged" in result.stderr


def test_a_chain_of_100000_nodes():
    m = Model()
    x, one = m.feed(ints(0, 5)), m.feed(ints(1, 2))
    y = repeated(lambda value: m.Abs(m.Add(value, one)), 50_000, x)
    np.savez("in.npz", **m.feeds)
    result = capped(m.proto(y), "run", "--inputs", "in.npz", "-o", "out.npz")
    assert result.returncode == 0, result.stderr
    assert np.load("out.npz")[y].tolist() == [50_000, 100_005]
