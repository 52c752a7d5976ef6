"""Chats with an instruction-tuned decoder such as SmolLM2, and prints each answer as it is made.

One stream holds the whole conversation, so each turn reads only what is new. Type /undo to take
the last turn back. The marks around each turn are those of the ChatML format.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import graphweld

START, END = "<|im_start|>", "<|im_end|>"
SYSTEM = "You are a helpful assistant."


class Chat:
    def __init__(self, decoder: graphweld.Program, tokenizer: Tokenizer) -> None:
        self._inputs = [port.name for port in decoder.inputs]
        self._stream = decoder.stream()
        self._tokenizer = tokenizer
        self._start, self._end = (tokenizer.get_vocab()[mark] for mark in (START, END))
        self._turn_starts: list[int] = []
        self._read(self._opening("system") + self._plain(SYSTEM) + self._closing())

    def _plain(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _opening(self, role: str) -> list[int]:
        return [self._start, *self._plain(f"{role}\n")]

    def _closing(self) -> list[int]:
        return [self._end, *self._plain("\n")]

    def _read(self, tokens: Sequence[int]) -> int:
        """Adds tokens to the conversation, and gives the likeliest one after them."""
        past = self._stream.length
        feeds = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, past + len(tokens)), np.int64),
            "position_ids": np.arange(past, past + len(tokens), dtype=np.int64)[None],
        }
        outputs = self._stream.run({name: feeds[name] for name in self._inputs})
        return int(outputs["logits"][0, -1].argmax())

    def answer(self, question: str, most_tokens: int) -> None:
        self._turn_starts.append(self._stream.length)
        turn = self._opening("user") + self._plain(question) + self._closing()
        token = self._read(turn + self._opening("assistant"))
        text = DecodeStream()  # One character may span several tokens.
        for _ in range(most_tokens):
            if token == self._end:
                break
            print(text.step(self._tokenizer, token) or "", end="", flush=True)
            token = self._read([token])
        print(flush=True)
        self._read(self._closing())

    def undo(self) -> None:
        if self._turn_starts:
            self._stream.rewind(self._turn_starts.pop())


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an .onnx file")
    parser.add_argument("tokenizer", type=Path, help="its tokenizer.json")
    parser.add_argument("--tokens", type=int, default=200, help="the most in an answer (200)")
    parser.add_argument("--weights", help="int8 or int4 is faster, and a little less accurate")
    options = parser.parse_args(arguments)

    tokenizer = Tokenizer.from_str(options.tokenizer.read_text("utf-8"))
    for mark in (START, END):
        if tokenizer.token_to_id(mark) is None:
            parser.error(f"{options.tokenizer} has no token {mark}")
    # A mark that the user types is then text, and can't end a turn.
    tokenizer.encode_special_tokens = True
    decoder = graphweld.compile(
        options.model, batch=1, state="auto", last=["logits"], weights=options.weights
    )
    chat = Chat(decoder, tokenizer)
    while True:
        question = input("> " if sys.stdin.isatty() else "").strip()
        if question == "/undo":
            chat.undo()
        elif question:
            chat.answer(question, options.tokens)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (EOFError, KeyboardInterrupt):
        pass
    except (graphweld.Error, OSError) as error:
        sys.exit(f"error: {error}")
