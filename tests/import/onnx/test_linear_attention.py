"""Linear attention and the causal convolutions before it, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_models import TARGETS, Cases, assert_agrees_with_onnx_runtime

case = Cases()
MICROSOFT = {"domain": "com.microsoft"}


def small(m, *shape, sizes=None):
    return m.feed(m.weights(*shape) / 3, sizes)


@case(21)
def linear_attention(m):
    def over_time(width):
        return small(m, 2, 5, width, sizes=["n", "time", width])

    for rule, queries, keys, decay, rate in [
        ("linear", 2, 2, 0, 0),
        ("gated", 4, 2, 8, 0),
        ("delta", 1, 1, 0, 1),
        ("gated_delta", 2, 1, 2, 2),
    ]:
        operands = over_time(queries * 4), over_time(keys * 4), over_time(2 * 3)
        state = small(m, 2, 2, 4, 3, sizes=["n", 2, 4, 3]) if decay else ""
        gates = [over_time(width) if width else "" for width in (decay, rate)]
        options = {"q_num_heads": queries, "kv_num_heads": 2, "scale": rate / 4, **MICROSOFT}
        yield from m.LinearAttention(
            *operands, state, *gates, update_rule=rule, results=2, **options
        )


@case(21)
def gated_delta_net(m):
    state, offsets = small(m, 2, 4, 3, 8), m.feed(np.int32([0, 2, 6]))
    options = {"results": 2, **MICROSOFT}
    for tokens, packing in ([2, 3], ""), ([6], ""), ([6], offsets):
        operands = small(m, *tokens, 2, 8), small(m, *tokens, 2, 8), small(m, *tokens, 4, 3)
        gates = small(m, *tokens, 4), small(m, *tokens, 4)
        yield from m.GatedDeltaNet(*operands, packing, *gates, state, **options)
    yield from m.GatedDeltaNet(*operands, offsets, update_rule="linear", scale=0.3, **options)

    options |= {"qk_l2_norm": 1, "beta_activation": "sigmoid"}
    packed = m.floats(2, 3, 44), "", "", "", m.floats(2, 3, 4), m.floats(2, 3, 4), state
    yield from m.GatedDeltaNet(*packed, *m.weights(2, 4), gate_activation="softplus", **options)
    packed = m.floats(6, 44), "", "", offsets, m.floats(6, 4, 8), m.floats(6, 4), state
    more = m.weights(4), m.weights(32), m.feed(np.int32([2, 3]))
    options |= {"gate_activation": "kda", "state_update_capacity": 2, "results": 3}
    yield from m.GatedDeltaNet(*packed, *more, **options)


@case(21)
def causal_convolutions(m):
    weights, bias = m.weights(6, 1, 3), m.weights(6)
    options = {"results": 2, **MICROSOFT}
    yield from m.CausalConvWithState(m.floats(2, 6, 5, sizes=["n", 6, "time"]), weights, **options)
    options |= {"dilation": 2, "activation": "silu"}
    yield from m.CausalConvWithState(m.floats(2, 6, 1), weights, bias, m.floats(2, 6, 4), **options)
    yield from m.CausalConvWithState(
        m.floats(2, 5, 2, 3), weights, bias, m.floats(2, 4, 2, 3), channels_last=1, **options
    )
    ragged = m.floats(7, 6), weights, m.feed(np.int32([0, 1, 7])), bias, m.floats(2, 6, 4)
    yield from m.VarlenCausalConvWithState(*ragged, **options)
    options |= {"state_update_capacity": 3, "results": 3}
    yield from m.VarlenCausalConvWithState(*ragged, m.feed(np.int32([2, 2])), **options)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)
