"""Continues a text greedily, with a decoder that takes a KV cache, such as DistilGPT-2.

The model is compiled once. That one program reads the prompt, with an empty cache, and then makes
each further token.
"""

import argparse
import sys
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import graphweld

PAST = "past_key_values."
PRESENT = "present."


def generate(
    decoder: graphweld.Program, prompt: Sequence[int], stop: Container[int] = ()
) -> Iterator[int]:
    """The likeliest next token, again and again, until it is one of `stop`."""
    shapes = {port.name: port.shape for port in decoder.inputs}
    # The axes of a cache are batch, head, position and channel.
    cache = {
        name: np.empty((1, int(shape[1]), 0, int(shape[3])), np.float32)
        for name, shape in shapes.items()
        if name.startswith(PAST)
    }
    fresh, past = list(prompt), 0
    while True:
        total = past + len(fresh)
        feeds = {
            "input_ids": np.array([fresh], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(past, total, dtype=np.int64)[None],
            **cache,
        }
        outputs = decoder.run({name: array for name, array in feeds.items() if name in shapes})
        token = int(outputs["logits"][0, -1].argmax())
        if token in stop:
            return
        yield token
        cache = {name: outputs[name.replace(PAST, PRESENT)] for name in cache}
        fresh, past = [token], total


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an .onnx file")
    parser.add_argument("tokenizer", type=Path, help="its tokenizer.json")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=40, help="the most to add (40)")
    options = parser.parse_args(arguments)

    tokenizer = Tokenizer.from_str(options.tokenizer.read_text("utf-8"))
    prompt = tokenizer.encode(options.prompt).ids
    if not prompt:
        parser.error("the prompt is empty")
    decoder = graphweld.compile(options.model, batch=1)
    if not any(port.name.startswith(PAST) for port in decoder.inputs):
        parser.error(f"{options.model} takes no KV cache: no input is named {PAST}*")
    stop = {token for token, added in tokenizer.get_added_tokens_decoder().items() if added.special}

    print(options.prompt, end="", flush=True)
    text = DecodeStream(prompt)  # One character may span several tokens.
    for token in islice(generate(decoder, prompt, stop), options.tokens):
        print(text.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (graphweld.Error, OSError) as error:
        sys.exit(f"error: {error}")
