"""The perplexity and size of language models under --weights, beside llama.cpp's 4-bit forms."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from bench.commands.time_decoders import llama_cpp_version
from bench.decoders.scores import Predict, Scores, score
from bench.engines import compile_model
from bench.errors import BenchError
from bench.models import Model, exported_models, load_arrays, select
from bench.report import attempt, markdown_table
from graphweld import Program, load

# Isaac Newton's Opticks, of 1730, as Project Gutenberg's volunteers transcribed it.
TEXT = Path("/usr/share/go/src/testdata/Isaac.Newton-Opticks.txt")
LONGEST_WINDOW = 256
OUR_FORMS = ("fp32", "--weights int8", "--weights int4", "--weights int4 --compute int8")
PEER_KINDS = ("Q4_0", "Q4_K_M")
# The row whose perplexity `--weights int4` must match, in at most so many times its size.
RIVAL, SIZE_LIMIT = "llama.cpp's Q4_0", 1.1


@dataclass(frozen=True)
class Subject:
    export: str
    repository: str
    is_llama: bool


SUBJECTS = {
    "smollm2": Subject("smollm2-cached", "HuggingFaceTB/SmolLM2-135M-Instruct", is_llama=True),
    "distilgpt2": Subject("distilgpt2-torchscript", "distilbert/distilgpt2", is_llama=False),
}


@dataclass(frozen=True)
class Row:
    file_bytes: int
    scores: Scores


def _windows(subject: Subject, length: int, tokens: int) -> NDArray[np.int64]:
    """They are spread evenly over the book, whose lines are joined into paragraphs."""
    from bench.published.sources import from_hub

    if not TEXT.exists():
        raise BenchError(f"{TEXT} is missing; `make bench-perplexity` installs it")
    paragraphs = [" ".join(each.split()) for each in TEXT.read_text("utf-8").split("\n\n")]
    tokenizer = Tokenizer.from_file(str(from_hub(subject.repository, "tokenizer.json")))
    book = np.array(tokenizer.encode("\n\n".join(filter(None, paragraphs))).ids)
    count = max(tokens // length, 2)
    if count * length > len(book):
        raise BenchError(f"the text has only {len(book)} tokens")
    return np.array([part[-length:] for part in np.array_split(book, count)])


def _our_forms(model: Model, folder: Path, threads: int) -> Iterator[tuple[str, Path, Predict]]:
    prompt = load_arrays(model.inputs)  # Its caches are empty.
    for number, name in enumerate(OUR_FORMS):
        weld = folder / f"{number}.weld"
        compile_model(model, weld, name.split() if name.startswith("--") else [])
        program = load(weld, threads=threads)

        def predict(window: NDArray[np.int64], program: Program = program) -> NDArray[np.float32]:
            feeds = prompt | {"input_ids": window[None], "attention_mask": np.ones_like([window])}
            if "position_ids" in feeds:
                feeds["position_ids"] = np.arange(len(window))[None]
            return np.asarray(program.run(feeds)["logits"][0])

        yield name, weld, predict


def _peer_forms(
    subject: Subject, folder: Path, threads: int
) -> Iterator[tuple[str, Path, Predict]]:
    """Its fp32 row shows that both engines run the same model."""
    from bench.decoders.checkpoint import read_checkpoint
    from bench.decoders.gguf_file import write_gguf
    from bench.decoders.llama_cpp_context import Context, load_model, quantise

    write_gguf(folder / "fp32.gguf", *read_checkpoint(subject.repository))
    for kind in ("fp32", *PEER_KINDS):
        file = folder / f"{kind}.gguf"
        if kind in PEER_KINDS:
            quantise(folder / "fp32.gguf", file, kind)
        context = Context(load_model(file), 1, LONGEST_WINDOW, threads)

        def predict(window: NDArray[np.int64], context: Context = context) -> NDArray[np.float32]:
            return np.asarray(context.run(window[None], 0, every_position=True)[0])

        yield f"llama.cpp's {kind}", file, predict


def _percent(excess: tuple[float, float, float]) -> str:
    return "{:+.1%} ({:+.1%} to {:+.1%})".format(*excess)


def _check(subject: Subject, tokens: int, threads: int) -> bool:
    model = exported_models([subject.export])[0]
    prompt = load_arrays(model.inputs)
    # An export with no cache has a fixed length.
    length = LONGEST_WINDOW if "position_ids" in prompt else prompt["input_ids"].shape[1]
    windows = _windows(subject, length, tokens)
    with tempfile.TemporaryDirectory() as name:
        forms = [_our_forms(model, Path(name), threads)]
        forms += [_peer_forms(subject, Path(name), threads)] * subject.is_llama
        rows = {
            label: Row(file.stat().st_size, score(predict, windows))
            for label, file, predict in chain(*forms)
        }

    def cells(row: Row) -> list[str]:
        exact = rows["fp32"].scores
        figures = [f"{row.file_bytes / 1e6:.1f}", f"{row.scores.perplexity():.2f}"]
        if row.scores is exact:
            return [*figures, "", ""]
        return [*figures, _percent(row.scores.excess(exact)), f"{row.scores.agreement(exact):.1%}"]

    print(f"{len(windows)} windows of {length} tokens. Intervals are 95%.\n")
    header = [subject.repository, "MB", "Perplexity", "Against fp32", "Same top choice"]
    print(markdown_table(header, rows, cells), flush=True)
    if RIVAL not in rows:
        return True
    ours = rows["--weights int4"]
    for kind in PEER_KINDS:
        theirs = rows[f"llama.cpp's {kind}"]
        print(
            f"Against {kind}, int4's perplexity is {_percent(ours.scores.excess(theirs.scores))}, "
            f"at {ours.file_bytes / theirs.file_bytes:.2f} times the size."
        )
    print(flush=True)
    return (
        ours.scores.perplexity() <= rows[RIVAL].scores.perplexity()
        and ours.file_bytes <= SIZE_LIMIT * rows[RIVAL].file_bytes
    )


def check_perplexity(names: Sequence[str], tokens: int, threads: int) -> bool:
    print(f"The peer is {llama_cpp_version()}.\n")
    chosen = select(names, SUBJECTS)
    results = [attempt(name, partial(_check, SUBJECTS[name], tokens, threads)) for name in chosen]
    return all(results)
