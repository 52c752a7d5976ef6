"""Embeds real sentences with the published MiniLM, compiled once with its sizes left dynamic."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from bench.accuracy import worst_error
from bench.engines import ONNX_RUNTIME, Engine, compile_model, graphweld, peer
from bench.models import Arrays, Model, save_arrays
from bench.report import attempt, markdown_table

MODEL = "minilm-published"
TOLERANCE = 1e-4

SENTENCES = [
    "The train to the coast leaves at a quarter past nine.",
    "Knead the dough until it is smooth, then let it rise in a warm place for an hour.",
    "A compiler translates a program before it runs, so that nothing is left to decide later.",
    "Rain is likely tomorrow.",
    "Is the café on the corner still open on Sundays?",
    "Bread needs time to rise.",
]

# Each case's sentences, and the length to which they are cut or padded (None: the longest's).
CASES: dict[str, tuple[list[str], int | None]] = {
    "Sentences of mixed length": (SENTENCES, None),
    "One token": (["rain"], 1),
    "Padded": (SENTENCES[:3], 37),
    "A paragraph, cut short": ([" ".join(SENTENCES * 2)], 128),
}

HEADER = ["Input", "Result", "Batch x tokens", "Error of token states", "Error of embeddings"]


@dataclass(frozen=True)
class Comparison:
    shape: tuple[int, ...]
    state_error: float
    embedding_error: float

    def passed(self) -> bool:
        return self.state_error <= TOLERANCE and self.embedding_error <= TOLERANCE

    def cells(self) -> list[str]:
        return [
            "passed" if self.passed() else "wrong",
            " x ".join(map(str, self.shape)),
            f"{self.state_error:.1e}",
            f"{self.embedding_error:.1e}",
        ]


def tokenize(model: Model, sentences: list[str], length: int | None) -> Arrays:
    tokenizer = Tokenizer.from_file(str(model.tokenizer))
    tokenizer.enable_padding(length=length)
    if length is not None:
        tokenizer.enable_truncation(length)
    # One token leaves no room for the marks of start and end.
    encodings = tokenizer.encode_batch(sentences, add_special_tokens=length != 1)
    return {
        "input_ids": np.array([each.ids for each in encodings], np.int64),
        "attention_mask": np.array([each.attention_mask for each in encodings], np.int64),
        "token_type_ids": np.array([each.type_ids for each in encodings], np.int64),
    }


def embed(inputs: Arrays, outputs: Arrays) -> Arrays:
    """The mean of each sentence's unpadded token states, at unit length."""
    total = np.einsum("bt,btc->bc", inputs["attention_mask"], outputs["last_hidden_state"])
    return {"embeddings": total / np.linalg.norm(total, axis=1, keepdims=True)}


def _compare(ours: Engine, theirs: Engine, inputs: Arrays, file: Path) -> Comparison:
    save_arrays(file, inputs)
    got, want = ours.run(file), theirs.run(file)
    embedding_error = worst_error(embed(inputs, got), embed(inputs, want))
    return Comparison(inputs["input_ids"].shape, worst_error(got, want), embedding_error)


def check_embeddings(model: Model, threads: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        weld, file = Path(folder) / "model.weld", Path(folder) / "inputs.npz"
        compile_model(model, weld)
        ours, theirs = graphweld(weld, threads), peer(ONNX_RUNTIME, model, threads)
        results = {
            name: attempt(name, partial(_compare, ours, theirs, tokenize(model, *case), file))
            for name, case in CASES.items()
        }
    print(markdown_table(HEADER, results, Comparison.cells))
    return all(result and result.passed() for result in results.values())
