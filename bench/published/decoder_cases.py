"""Inputs for the encoders and the merged decoders that Optimum exports."""

import json
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from bench.models import Arrays, Cases
from bench.published.samples import SENTENCES, speech
from bench.published.text_cases import tokens_and_mask
from bench.worker import load_as_published
from examples.transcribe_speech import log_mel

ENCODER = "encoder_model.onnx"
DECODER = "decoder_model_merged.onnx"
WHISPER_PROMPT = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
HEAD_WIDTH = 64
PAST = "past_key_values."
PRESENT = "present."


def whisper_features(_: Path) -> Cases:
    features = np.stack([log_mel(sound) for sound in speech()[:2]])
    return {f"batch{batch}": {"input_features": features[:batch]} for batch in (1, 2)}


def t5_requests(model: Path) -> Cases:
    texts = [f"translate English to German: {sentence}" for sentence in SENTENCES]
    tokenizer = model.with_name("tokenizer.json")
    return {f"batch{batch}": tokens_and_mask(tokenizer, texts[:batch]) for batch in (1, 3)}


def whisper_steps(model: Path) -> Cases:
    config = json.loads(model.with_name("config.json").read_text())
    tokenizer = Tokenizer.from_file(str(model.with_name("tokenizer.json")))
    prompt = tokenizer.encode(WHISPER_PROMPT, add_special_tokens=False).ids
    layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
    return _steps(model, whisper_features(model), prompt, layers, heads)


def t5_steps(model: Path) -> Cases:
    config = json.loads(model.with_name("config.json").read_text())
    prompt = [config["decoder_start_token_id"]]
    layers, heads = config["num_decoder_layers"], config["num_heads"]
    return _steps(model, t5_requests(model), prompt, layers, heads)


def _steps(model: Path, requests: Cases, prompt: list[int], layers: int, heads: int) -> Cases:
    """For each request, a step with empty caches, and the next with those that the first gave."""
    caches = [
        f"{PAST}{layer}.{side}.{part}"
        for layer in range(layers)
        for side in ("decoder", "encoder")
        for part in ("key", "value")
    ]
    cases = {}
    for name, request in requests.items():
        encoded = load_as_published(model.with_name(ENCODER), request, threads=1)()
        batch = len(encoded["last_hidden_state"])
        first: Arrays = {
            "input_ids": np.array([prompt] * batch, np.int64),
            "encoder_hidden_states": encoded["last_hidden_state"],
            "use_cache_branch": np.array([False]),
            **{cache: np.empty((batch, heads, 0, HEAD_WIDTH), np.float32) for cache in caches},
        }
        if "attention_mask" in request:
            first["encoder_attention_mask"] = request["attention_mask"]
        outputs = load_as_published(model, first, threads=1)()
        cases[f"{name}-step1"] = first
        cases[f"{name}-step2"] = first | {
            "input_ids": outputs["logits"][:, -1:].argmax(axis=-1),
            "use_cache_branch": np.array([True]),
            **{cache: outputs[cache.replace(PAST, PRESENT)] for cache in caches},
        }
    return cases
