"""Transformers that take tokens: encoders, and decoders with and without a KV cache."""

from dataclasses import replace

import numpy as np
import torch
import transformers

from bench.export.networks import Network, Positional, Sizes, well_conditioned
from bench.export.random_weights import indices, normal, seeded
from bench.models import Arrays

TOKENS = 128
TOKEN_AXES = {0: "batch", 1: "sequence"}
# Enough padding to show a dropped mask, too little for skipping it to save time.
PADDING = 3

TINYLLAMA = {
    "vocab_size": 32000,
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_hidden_layers": 22,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "rms_norm_eps": 1e-5,
}


def text_encoder(repository: str, outputs: list[str]) -> Network:
    model = transformers.AutoModel.from_pretrained(repository)
    return _text_network(model, ["input_ids", "attention_mask", "token_type_ids"], outputs)


def random_bert_large() -> Network:
    config = transformers.BertConfig(
        hidden_size=1024, intermediate_size=4096, num_hidden_layers=24, num_attention_heads=16
    )
    model = seeded(lambda: transformers.BertModel(config))
    inputs = ["input_ids", "attention_mask", "token_type_ids"]
    return _text_network(model, inputs, ["last_hidden_state"], tokens=384)


def language_model(repository: str) -> Network:
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, use_cache=False)
    return _text_network(model, ["input_ids", "attention_mask"], ["logits"])


def cached_language_model(repository: str) -> Network:
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    return replace(_cached_network(model), tokenizer=repository)


def random_tinyllama() -> Network:
    model = seeded(lambda: transformers.LlamaForCausalLM(transformers.LlamaConfig(**TINYLLAMA)))
    return well_conditioned(_cached_network(model))


def _text_network(
    model: transformers.PreTrainedModel, inputs: list[str], outputs: list[str], tokens: int = TOKENS
) -> Network:
    def make_inputs(sizes: Sizes) -> Arrays:
        length = sizes.sequence or tokens
        position = np.broadcast_to(np.arange(length), (sizes.batch, length))
        arrays = {
            "input_ids": indices(model.config.vocab_size, sizes.batch, length),
            "attention_mask": position < length - PADDING,
            "token_type_ids": position >= length // 2,
        }
        return {name: arrays[name].astype(np.int64, order="C") for name in inputs}

    axes = dict.fromkeys([*inputs, *outputs], TOKEN_AXES) | {"pooler_output": {0: "batch"}}
    return Network(Positional(model, inputs, outputs), make_inputs, outputs, axes)


def _cached_network(model: transformers.PreTrainedModel) -> Network:
    """A decoder with the inputs and outputs of those that are published as ONNX files."""
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    head_size = config.hidden_size // config.num_attention_heads
    layers = range(config.num_hidden_layers)
    entries = [f"{layer}.{part}" for layer in layers for part in ("key", "value")]
    past = [f"past_key_values.{entry}" for entry in entries]
    present = [f"present.{entry}" for entry in entries]

    def make_inputs(sizes: Sizes) -> Arrays:
        length = sizes.sequence or TOKENS
        position = np.tile(np.arange(sizes.past + length, dtype=np.int64), (sizes.batch, 1))
        cache_shape = (sizes.batch, heads, sizes.past, head_size)
        return {
            "input_ids": indices(config.vocab_size, sizes.batch, length),
            # A cache is padded at its start. Padding there in a prompt would leave rows with
            # nothing to attend to, on whose value engines disagree.
            "attention_mask": (position >= min(PADDING, sizes.past)).astype(np.int64),
            "position_ids": position[:, sizes.past :].copy(),
            **{name: normal(*cache_shape, stream=number) for number, name in enumerate(past)},
        }

    axes = {
        **dict.fromkeys(["input_ids", "position_ids", "logits"], TOKEN_AXES),
        "attention_mask": {0: "batch", 1: "total"},
        **{name: {0: "batch", 2: "past"} for name in past},
        **{name: {0: "batch", 2: "total"} for name in present},
    }
    return Network(_WithCache(model).eval(), make_inputs, ["logits", *present], axes)


class _WithCache(torch.nn.Module):  # type: ignore[misc]
    """Takes and returns a decoder's cache as plain tensors: a key and a value for each layer."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        tokens, mask, positions, *past = tensors
        cache = transformers.DynamicCache(config=self.model.config)
        # Filling the cache by `update` would export a concatenation with an empty tensor.
        for layer, keys, values in zip(cache.layers, past[::2], past[1::2], strict=True):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values
        results = self.model(
            input_ids=tokens, attention_mask=mask, position_ids=positions, past_key_values=cache
        )
        present = [part for layer in cache.layers for part in (layer.keys, layer.values)]
        return results.logits, *present
