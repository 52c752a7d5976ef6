"""Spells out the functions in Dynamo's graphs that the exporter lacks or gets wrong."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_KEY_PADDING_MASK = 1


def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    """The fast path of `nn.MultiheadAttention`, which takes any mask as one of bools."""
    parts = zip((query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True)
    query, key, value = (
        functional.linear(*part).unflatten(-1, (heads, width // heads)).transpose(1, 2)
        for part in parts
    )
    scores = query @ key.transpose(2, 3) / math.sqrt(width // heads)
    if mask is not None:
        mask = mask[:, None, None] if mask_type == _KEY_PADDING_MASK else mask
        scores = scores.masked_fill(mask.bool(), -math.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ value).transpose(1, 2).flatten(2), out_weight, out_bias)
    if not need_weights:
        return result, None
    return result, weights.mean(1) if average_attn_weights else weights


def _encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    """The fast path of `nn.TransformerEncoderLayer`."""
    projections, (use_gelu, norm_first, epsilon) = rest[:4], rest[4:7]
    norms, widening, narrowing = (rest[7:9], rest[9:11]), rest[11:13], rest[13:15]
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(x: Tensor) -> Tensor:
        arguments: tuple[Any, ...] = (
            x,
            x,
            x,
            width,
            heads,
            *projections,
            mask,
            False,
            False,
            mask_type,
        )
        return _multi_head_attention(*arguments)[0]

    def feed_forward(x: Tensor) -> Tensor:
        activation = functional.gelu if use_gelu else functional.relu
        return functional.linear(activation(functional.linear(x, *widening)), *narrowing)

    for block, norm in zip((attend, feed_forward), norms, strict=True):
        if norm_first:
            x = x + block(functional.layer_norm(x, [width], *norm, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], *norm, epsilon)
    return x


SUBSTITUTES: dict[Any, Callable[..., Any]] = {
    torch._C._autograd._get_data_attr: torch.detach,
    torch._native_multi_head_attention: _multi_head_attention,
    torch._transformer_encoder_layer_fwd: _encoder_layer,
}
