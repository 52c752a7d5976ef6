"""Continues a text greedily, with a decoder that takes a KV cache, such as DistilGPT-2.

The model is compiled once, with its cache as state. A stream of that one program reads the prompt,
and then makes each further token.
"""

import argparse
import sys
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import graphweld


def compile_decoder(model: Path, **options: Any) -> graphweld.Program:
    """Only the last position's logits choose a token, so no others are computed."""
    return graphweld.compile(model, state="auto", last=["logits"], **options)


def generate(
    decoder: graphweld.Program, prompt: Sequence[int], stop: Container[int] = ()
) -> Iterator[int]:
    """The likeliest next token, again and again, until it is one of `stop`."""
    stream, fresh = decoder.stream(), list(prompt)
    while True:
        total = stream.length + len(fresh)
        feeds = {
            "input_ids": np.array([fresh], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(stream.length, total, dtype=np.int64)[None],
        }
        outputs = stream.run({port.name: feeds[port.name] for port in decoder.inputs})
        token = int(outputs["logits"][0, -1].argmax())
        if token in stop:
            return
        yield token
        fresh = [token]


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
    decoder = compile_decoder(options.model, batch=1)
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
