"""Generates text greedily with a KV cache, and compares the tokens with ONNX Runtime's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from bench.errors import BenchError
from bench.models import Model, load_arrays
from bench.report import markdown_table

MODELS = ["distilgpt2-cached", "smollm2-cached"]
TOKENS = 48

PROMPTS = {
    "one token": "The",
    "a sentence": "The lighthouse keeper opened the door and saw",
    "a paragraph": (
        "A compiler reads the whole of a program before it runs. It checks the types, removes "
        "the work that can be done in advance, and chooses instructions for what is left. An "
        "interpreter, on the other hand, reads one statement at a time, and so it"
    ),
}

HEADER = ["Model and prompt", "Result", "Prompt tokens", "Equal tokens", "Text"]


@dataclass(frozen=True)
class Comparison:
    prompt: list[int]
    ours: list[int]
    theirs: list[int]
    text: str

    def passed(self) -> bool:
        return self.ours == self.theirs

    def cells(self) -> list[str]:
        equal = sum(a == b for a, b in zip(self.ours, self.theirs, strict=True))
        result = "passed" if self.passed() else "wrong"
        return [result, str(len(self.prompt)), f"{equal} of {TOKENS}", self.text]


def _peer_tokens(
    session: onnxruntime.InferenceSession, model: Model, prompt: list[int]
) -> list[int]:
    """Written apart from the example's loop, so that a fault in either one shows."""
    names = [port.name for port in session.get_inputs() if port.name.startswith("past_key_values")]
    # The model's own inputs are a prompt's, so their caches are empty.
    feeds = load_arrays(model.inputs)
    tokens, cached = list(prompt), 0
    for _ in range(TOKENS):
        feeds["input_ids"] = np.array([tokens[cached:]])
        feeds["position_ids"] = np.array([range(cached, len(tokens))])
        feeds["attention_mask"] = np.ones_like([tokens])
        logits, *present = session.run(None, feeds)
        feeds.update(zip(names, present, strict=True))
        cached = len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def _compare(model: Model, threads: int) -> dict[str, Comparison]:
    # Imported here, as the other commands need only the `graphweld` program.
    import graphweld
    from examples.generate_text import compile_decoder, generate

    tokenizer = Tokenizer.from_file(str(model.tokenizer))
    prompts = {name: tokenizer.encode(text).ids for name, text in PROMPTS.items()}
    try:
        program = compile_decoder(model.onnx, threads=threads, cache=False)
        ours = {name: list(islice(generate(program, ids), TOKENS)) for name, ids in prompts.items()}
    except graphweld.Error as error:
        raise BenchError(str(error)) from None

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.onnx, options)
    return {
        f"{model.name}, {name}": Comparison(
            ids, ours[name], _peer_tokens(session, model, ids), tokenizer.decode(ours[name])
        )
        for name, ids in prompts.items()
    }


def check_generation(models: Sequence[Model], threads: int) -> bool:
    results: dict[str, Comparison] = {}
    for model in models:
        # A model's other inputs play no part here.
        if not model.case:
            results |= _compare(model, threads)
    print(markdown_table(HEADER, results, Comparison.cells))
    return all(result.passed() for result in results.values())
