"""Ranks sentences by how close they are in meaning to the first, with MiniLM's embeddings.

Needs: pip install huggingface_hub tokenizers
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import graphweld

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "How long should bread dough rise?",
    "The train to the coast leaves at a quarter past nine.",
    "Let the loaf proof in a warm place for about an hour.",
    "A compiler translates a program before it runs.",
]


def tokenize(sentences: list[str]) -> dict[str, NDArray[np.int64]]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(256)
    encodings = tokenizer.encode_batch(sentences)
    return {
        "input_ids": np.array([each.ids for each in encodings], np.int64),
        "attention_mask": np.array([each.attention_mask for each in encodings], np.int64),
        "token_type_ids": np.array([each.type_ids for each in encodings], np.int64),
    }


def embed(sentences: list[str]) -> NDArray[np.float64]:
    """The mean of each sentence's token states, at unit length."""
    # The sizes stay dynamic, so one program serves any number and length of sentences.
    program = graphweld.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    tokens = tokenize(sentences)
    states = program.run(tokens)["last_hidden_state"]
    total: NDArray[np.float64] = np.einsum("bt,btc->bc", tokens["attention_mask"], states)
    total /= np.linalg.norm(total, axis=1, keepdims=True)
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    sentences = parser.parse_args().sentences
    embeddings = embed(sentences)
    similarities = embeddings @ embeddings[0]
    for index in np.argsort(-similarities):
        print(f"{similarities[index]:7.4f}  {sentences[index]}")
