"""The decoder benchmark's model, and the ways in which its peers are run."""

import numpy as np
import pytest

from bench.accuracy import drift
from bench.decoders.engines import ENGINES, LLAMA_CPP, NO_FLASH, Step
from bench.decoders.files import Files
from bench.decoders.llama import Architecture, Blocks, random_weights
from bench.decoders.onnx_file import write_onnx
from bench.engines import ONNX_RUNTIME

SIZES = Architecture(layers=2, width=128, hidden=192, heads=4, kv_heads=2, vocabulary=96)
WEIGHTS = random_weights(SIZES)


def llama_logits(tokens):
    """By the formulas, for one text and with no cache."""
    w = {name: x.floats() if isinstance(x, Blocks) else x for name, x in WEIGHTS.items()}
    size, count = SIZES.head_size, len(tokens)
    turns = np.exp(1j * np.outer(range(count), SIZES.rope_base ** -(np.arange(0, size, 2) / size)))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + SIZES.epsilon) * w[name]

    def heads(x):
        split = x.reshape(count, -1, size).swapaxes(0, 1)
        return split.repeat(SIZES.heads // len(split), axis=0)

    def rotated(x):
        return (x[..., : size // 2] + 1j * x[..., size // 2 :]) * turns

    x = w["model.embed_tokens"][tokens].astype(np.float64)
    for layer in (f"model.layers.{number}" for number in range(SIZES.layers)):
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (heads(h @ w[f"{layer}.self_attn.{part}_proj"].T) for part in "qkv")
        shares = np.tril(np.exp((rotated(q) @ rotated(k).conj().mT).real / size**0.5))
        mixed = (shares / shares.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(count, -1)
        x += mixed @ w[f"{layer}.self_attn.o_proj"].T
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (h @ w[f"{layer}.mlp.{part}_proj"].T for part in ("gate", "up"))
        x += gate / (1 + np.exp(-gate)) * up @ w[f"{layer}.mlp.down_proj"].T
    return norm(x, "model.norm") @ w["lm_head"].T


@pytest.mark.parametrize("engine", [ONNX_RUNTIME, LLAMA_CPP, NO_FLASH])
@pytest.mark.parametrize(
    "step",
    [
        Step("prompt", cached=0, tokens=9),
        Step("batch", cached=7, batch=3),
        Step("draft", cached=7, tokens=4, every_position=True),
    ],
    ids=lambda step: step.title,
)
def test_a_peer_gives_the_formulas_logits_after_a_rewind(engine, step, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHWELD_BENCH_CACHE", str(tmp_path))
    files = Files(SIZES)
    if engine == ONNX_RUNTIME:
        files.folder.mkdir(parents=True)
        write_onnx(files.onnx, SIZES, WEIGHTS)
        write_onnx(files.pruned_onnx, SIZES, WEIGHTS, only_last=True)
    else:
        pytest.importorskip("llama_cpp", reason="`make decoder-tools` builds llama.cpp")
        files.write_if_missing()

    text = np.random.default_rng(1).integers(0, SIZES.vocabulary, (step.batch, step.length))
    decode = ENGINES[engine](files, step, 1)
    if step.cached:
        decode(text[:, : step.cached].copy(), 0)
    decode(text[:, step.cached :] // 2, step.cached)
    got = decode(text[:, step.cached :].copy(), step.cached)
    want = np.array([llama_logits(row) for row in text])
    want = want[:, step.cached if step.every_position else -1 :]
    assert got.shape == want.shape
    assert drift(got, want) < 0.02


def test_a_step_reads_every_matrix_but_the_embedding_and_then_the_cache():
    matrices = [x for name, x in WEIGHTS.items() if isinstance(x, Blocks) and "embed" not in name]
    stored = sum(x.pairs.nbytes + x.scales.nbytes for x in matrices)
    keys = np.empty((SIZES.layers, SIZES.kv_heads, 10, SIZES.head_size), np.float16)
    assert SIZES.step_bytes(10, 2) == stored + 2 * keys.nbytes
