"""Inputs for models that read text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from bench.models import Arrays, Cases
from bench.published.samples import HEBREW_SENTENCES, SENTENCES
from bench.published.sources import from_hub

MINILM = "Xenova/all-MiniLM-L6-v2"
# Nakdimon's alphabet in order: padding, three classes of other characters, marks and letters.
NAKDIMON_ALPHABET = "\0HO5 !\"'(),-.:;?" + "".join(map(chr, range(0x5D0, 0x5EB)))


def padded(rows: Sequence[Sequence[int]]) -> NDArray[np.int64]:
    """With zeros, to the length of the longest."""
    length = max(map(len, rows))
    return np.array([[*row, *[0] * (length - len(row))] for row in rows], np.int64)


def tokens_and_mask(tokenizer_file: Path, texts: Sequence[str]) -> Arrays:
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.no_padding()
    encodings = tokenizer.encode_batch(texts)
    return {
        "input_ids": padded([each.ids for each in encodings]),
        "attention_mask": padded([each.attention_mask for each in encodings]),
    }


def sentences(_: Path) -> Cases:
    def feeds(texts: Sequence[str]) -> Arrays:
        arrays = tokens_and_mask(from_hub(MINILM, "tokenizer.json"), texts)
        return arrays | {"token_type_ids": np.zeros_like(arrays["input_ids"])}

    return {"sentences": feeds(SENTENCES), "paragraph": feeds([" ".join(SENTENCES * 2)])}


def hebrew_letters(_: Path) -> Cases:
    rows = [[NAKDIMON_ALPHABET.index(letter) for letter in text] for text in HEBREW_SENTENCES]
    batches = {"one-sentence": rows[:1], "two-sentences": rows}
    return {name: {"input_1": padded(batch).astype(np.float32)} for name, batch in batches.items()}
