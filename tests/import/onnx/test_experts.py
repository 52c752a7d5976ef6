"""Mixtures of experts and their routers, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_models import TARGETS, Cases, assert_agrees_with_onnx_runtime

case = Cases()
MICROSOFT = {"domain": "com.microsoft"}
EXPERTS, HIDDEN, INNER = 6, 64, 32
SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
    "swiglu_limit": 1.5,
}


def tokens(m, experts=EXPERTS):
    """The first token's logits are all equal, and no token chooses the first expert."""
    logits = m.weights(6, EXPERTS)
    logits[:, 0] = -9
    logits[0] = 1
    return m.floats(2, 3, HIDDEN, sizes=["n", "s", HIDDEN]), m.feed(logits, ["tokens", experts])


@case(21)
def mixtures(m):
    def layer(outputs, inputs):
        return m.weights(EXPERTS, outputs, inputs) / 8, m.weights(EXPERTS, outputs)

    x, first, second = tokens(m), layer(INNER, HIDDEN), layer(HIDDEN, INNER)
    yield m.MoE(*x, first[0], "", second[0], **MICROSOFT)
    for activation in "gelu", "silu", "identity":
        yield m.MoE(*x, *first, *second, k=2, activation_type=activation, **MICROSOFT)
    gated = layer(2 * INNER, HIDDEN)
    yield m.MoE(*x, *gated, *second, k=3, normalize_routing_weights=1, **SWIGLU, **MICROSOFT)


def quantised(m, bits, block, has_zeros, more=(), dtype=np.float32, experts=EXPERTS, **options):
    def codes(*shape):
        size = EXPERTS, *shape[:-1], -(-shape[-1] * bits // 8)
        return m.random.integers(256, size=size, dtype=np.uint8)

    layers, zeros = [], []
    for outputs, inputs in (2 * INNER, HIDDEN), (HIDDEN, INNER):
        shape = (outputs, inputs // block) if block else (outputs,)
        scales, bias = m.weights(EXPERTS, *shape) / 2**bits / 8, m.weights(EXPERTS, outputs)
        layers += codes(outputs, inputs), dtype(abs(scales)), dtype(bias / 4)
        zeros.append(codes(*shape) if has_zeros else "")
    options |= {"expert_weight_bits": bits, "k": 2}
    options |= {"block_size": block} if block else {}
    x = [m.Cast(name, to=10) if dtype == np.float16 else name for name in tokens(m, experts)]
    return m.QMoE(*x, *layers, "", "", "", *zeros, "", *more, **SWIGLU, **options, **MICROSOFT)


@case(21)
def quantised_mixtures(m):
    yield quantised(m, 4, 32, False)
    yield quantised(m, 2, 16, True)
    yield quantised(m, 4, 0, True)
    yield quantised(m, 4, 32, True, experts="open")
    yield quantised(m, 3, 32, False, dtype=np.float16, weights_prepacked=0)
    shares = m.feed(abs(m.weights(6, EXPERTS)))
    for normalises in 0, 1:
        yield quantised(m, 8, 0, False, [shares], normalize_routing_weights=normalises)


@case(21)
def routers(m):
    logits, bias = m.floats(2, 3, 12), m.weights(12) / 4
    yield m.MoEGroupRouter(logits, bias, top_k=2, **MICROSOFT)
    groups = {"n_group": 4, "topk_group": 2, "router_sentinel": -50.0}
    yield m.MoEGroupRouter(logits, bias, top_k=3, **groups, **MICROSOFT)
    projected = m.floats(3, 256), bias, m.weights(12, 256) / 16
    scores = m.MoEGroupRouter(*projected, top_k=2, results=3, **MICROSOFT)
    m.nodes[-1].output[0] = ""
    yield from scores[1:]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)
