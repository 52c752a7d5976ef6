"""Reads a Llama from the model hub, for llama.cpp to quantise."""

import json

import ml_dtypes  # noqa: F401 (It gives NumPy bfloat16, in which checkpoints come.)
import numpy as np
from safetensors.numpy import load_file

from bench.decoders.llama import Architecture, Weights
from bench.published.sources import from_hub


def read_checkpoint(repository: str) -> tuple[Architecture, Weights]:
    config = json.loads(from_hub(repository, "config.json").read_text())
    sizes = Architecture(
        layers=config["num_hidden_layers"],
        width=config["hidden_size"],
        hidden=config["intermediate_size"],
        heads=config["num_attention_heads"],
        kv_heads=config["num_key_value_heads"],
        vocabulary=config["vocab_size"],
        positions=config["max_position_embeddings"],
        epsilon=config["rms_norm_eps"],
        rope_base=float(config["rope_theta"]),
    )
    stored = load_file(from_hub(repository, "model.safetensors"))
    return sizes, {name.removesuffix(".weight"): x.astype(np.float32) for name, x in stored.items()}
