"""A Llama's sizes and weights, apart from any file format."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 32
BLOCK_BYTES = BLOCK // 2 + 2  # Four bits for each weight, and an fp16 scale.


@dataclass(frozen=True)
class Architecture:
    """The defaults are TinyLlama 1.1B's, but for room to decode past its 2,048 positions."""

    layers: int = 22
    width: int = 2048
    hidden: int = 5632
    heads: int = 32
    kv_heads: int = 4
    vocabulary: int = 32000
    positions: int = 4096
    epsilon: float = 1e-5
    rope_base: float = 10000.0

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    def layer_matrices(self) -> dict[str, tuple[int, int]]:
        """The outputs and inputs of each."""
        shared = self.kv_heads * self.head_size
        return {
            "self_attn.q_proj": (self.width, self.width),
            "self_attn.k_proj": (shared, self.width),
            "self_attn.v_proj": (shared, self.width),
            "self_attn.o_proj": (self.width, self.width),
            "mlp.gate_proj": (self.hidden, self.width),
            "mlp.up_proj": (self.hidden, self.width),
            "mlp.down_proj": (self.width, self.hidden),
        }

    def step_bytes(self, cached: int, cache_element_bytes: int) -> int:
        """What a step must read: each matrix but the embedding, and `cached` keys and values."""
        layer = sum(outputs * inputs for outputs, inputs in self.layer_matrices().values())
        weights = self.layers * layer + self.vocabulary * self.width
        cache = 2 * self.layers * self.kv_heads * self.head_size * cached
        return weights // BLOCK * BLOCK_BYTES + cache * cache_element_bytes


@dataclass(frozen=True)
class Blocks:
    """A matrix of `(code - 8) * scale`, with a row for each output."""

    pairs: NDArray[np.uint8]  # Rows, blocks, 16. The earlier code is in a byte's low half.
    scales: NDArray[np.float16]  # Rows, blocks.

    def codes(self) -> NDArray[np.uint8]:
        halves = np.stack([self.pairs & 15, self.pairs >> 4], axis=-1)
        return halves.reshape(*self.scales.shape, BLOCK)

    def floats(self) -> NDArray[np.float32]:
        values = (self.codes().astype(np.float32) - 8) * self.scales[..., None].astype(np.float32)
        return values.reshape(len(self.scales), -1)


# By the names that Hugging Face's checkpoints use, without their last part, `.weight`.
Weights = dict[str, Blocks | NDArray[Any]]


def _random_blocks(random: np.random.Generator, rows: int, depth: int, spread: float) -> Blocks:
    shape = (rows, depth // BLOCK)
    pairs = random.integers(256, size=(*shape, BLOCK // 2), dtype=np.uint8)
    # Symmetric quantisers give scales of both signs, which also cancels the codes' mean.
    scales = random.uniform(0.5, 1.5, shape) * random.choice([-1, 1], shape)
    return Blocks(pairs, (scales * spread / np.arange(16).std()).astype(np.float16))


def random_weights(sizes: Architecture, seed: int = 0) -> Weights:
    """Each layer adds a little to the residual, so that the layers don't amplify rounding."""
    random = np.random.default_rng(seed)

    def gains() -> NDArray[np.float32]:
        return random.uniform(0.8, 1.2, sizes.width).astype(np.float32)

    weights: Weights = {
        "model.embed_tokens": _random_blocks(random, sizes.vocabulary, sizes.width, 1.0),
        "model.norm": gains(),
        "lm_head": _random_blocks(random, sizes.vocabulary, sizes.width, sizes.width**-0.5),
    }
    for layer in (f"model.layers.{number}" for number in range(sizes.layers)):
        weights[f"{layer}.input_layernorm"] = gains()
        weights[f"{layer}.post_attention_layernorm"] = gains()
        for name, (rows, depth) in sizes.layer_matrices().items():
            gain = 0.4 if name.endswith(("o_proj", "down_proj")) else 1.0
            weights[f"{layer}.{name}"] = _random_blocks(random, rows, depth, gain * depth**-0.5)
    return weights
