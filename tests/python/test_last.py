"""`last` against the last position of what ONNX Runtime gives."""

import numpy as np
import pytest
from onnx_models import Model, assert_same, ints, peer_results

import graphweld as gw


def tokens(m):
    return m.floats(2, 9, 8, sizes=["batch", "sequence", 8])


def normed_head(m):
    x = tokens(m)
    hidden = m.Add(x, m.Relu(m.MatMul(x, m.weights(8, 8))))
    return [m.MatMul(m.LayerNormalization(hidden, m.weights(8)), m.weights(8, 40))]


def flattened_rows(m):
    x = tokens(m)
    rows = m.Gemm(m.Reshape(x, ints(-1, 8)), m.weights(8, 40), m.weights(40))
    return [m.Reshape(rows, m.Concat(m.Shape(x, end=2), ints(40), axis=0))]


def embedded(m):
    ids = m.feed(m.random.integers(20, size=(2, 9)), ["batch", "sequence"])
    return [m.MatMul(m.Gather(m.weights(20, 8), ids), m.weights(8, 40))]


def attended(m):
    """Its keys need every position, and so does its second output."""
    x = m.Tanh(m.MatMul(tokens(m), m.weights(8, 8)))
    weights = m.Softmax(m.MatMul(x, m.Transpose(x, perm=[0, 2, 1])))
    return [m.MatMul(m.MatMul(weights, x), m.weights(8, 40)), x]


def summed_over_time(m):
    return [m.MatMul(m.CumSum(tokens(m), np.array(1)), m.weights(8, 40))]


def in_a_branch(m):
    x = tokens(m)
    branches = [m.subgraph(lambda b: [b.MatMul(x, m.weights(8, 40))]) for _ in range(2)]
    return [m.If(m.feed(np.array(True)), then_branch=branches[0], else_branch=branches[1])]


@pytest.mark.parametrize(
    "build", [normed_head, flattened_rows, embedded, attended, summed_over_time, in_a_branch]
)
def test_only_the_last_position_is_computed(build):
    m = Model()
    logits, *others = build(m)
    proto = m.proto(logits, *others)
    want = peer_results(proto, m.feeds)
    program = gw.compile(proto, last=[logits])
    assert_same(program.run(m.feeds), want | {logits: want[logits][:, -1:]})
    assert program.outputs[0].shape[1:] == (1, 40)
    assert program.verify(m.feeds, source=proto).passed

    kernels = program.explain(dims={"batch": 1, "sequence": 1000}).kernels
    products = [kernel.flops for kernel in kernels if kernel.kind == "matmul"]
    assert products[-1] == 2 * 8 * 40
    assert len(products) == sum(node.op_type in ("MatMul", "Gemm") for node in m.nodes) + {
        attended: -2,
        in_a_branch: 2,
    }.get(build, 0)


def test_an_empty_sequence_has_no_last_position():
    m = Model()
    [logits] = normed_head(m)
    with pytest.raises(gw.Error, match=r"last position.* needs one at least"):
        gw.compile(m.proto(logits), last=logits).run({"x0": np.zeros((1, 0, 8), np.float32)})
