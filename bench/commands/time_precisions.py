"""The size, speed and drift of each lower precision, on models with real weights."""

import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from bench.accuracy import drift
from bench.engines import ONNX_RUNTIME, compile_model, fixed_shapes, graphweld
from bench.machine import probe_machine
from bench.models import Arrays, Model, exported_models, load_arrays, save_arrays
from bench.photographs import CALIBRATION, HELD_OUT, photographs
from bench.ratios import speedup
from bench.report import attempt, markdown_table
from bench.timing import Method, alternate
from bench.worker import onnxruntime_options
from graphweld import load

CLASSIFIER = "resnet50-torchscript"
PEER_QUANTISED = "resnet50-int8"
DECODER = "smollm2-cached-decode128"
WEIGHTS = {f"--weights {name}": ["--weights", name] for name in ("fp16", "bf16", "int8", "int4")}
HEADER = ["MB", "ms", "Speed-up over fp32", "Drift", "Same top choice"]
TEXT = (
    "The river rose in the night, and by morning the lower fields were under water. The farmers "
    "moved their animals to the hill behind the church and waited for the rain to stop. In the "
    "afternoon a boat came from the town with bread, blankets and news: the bridge had held."
)


def _logits(weld: Path, feeds: Sequence[Arrays]) -> np.ndarray:
    program = load(weld)
    results = [program.run(feed)["logits"] for feed in feeds]
    return np.concatenate([logits.reshape(-1, logits.shape[-1]) for logits in results])


def _closeness(got: np.ndarray, want: np.ndarray) -> list[str]:
    same = got.argmax(axis=1) == want.argmax(axis=1)
    return [f"{drift(got, want):.2%}", f"{same.sum()} of {same.size}"]


def _compare(
    model: Model, variants: dict[str, list[str]], feeds: Sequence[Arrays], method: Method
) -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as name:
        folder, engines = Path(name), []
        for number, (label, options) in enumerate(variants.items()):
            compile_model(model, folder / f"{number}.weld", options)
            engines.append(
                replace(graphweld(folder / f"{number}.weld", method.threads), name=label)
            )
        times = alternate({each.name: (each.file, model.inputs) for each in engines}, method)
        results = [_logits(engine.file, feeds) for engine in engines]
        return {
            engine.name: [
                f"{engine.file.stat().st_size / 1e6:.0f}",
                f"{statistics.median(times[engine.name]):.3g}",
                str(speedup(times[engine.name], times[engines[0].name])),
                *_closeness(logits, results[0]),
            ]
            for engine, logits in zip(engines, results, strict=True)
        }


def _classifier_rows(method: Method) -> dict[str, list[str]]:
    """The baseline convolves directly, as int8 does."""
    model, quantised = exported_models([CLASSIFIER, PEER_QUANTISED])
    feeds = photographs(HELD_OUT)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, feed in enumerate(photographs(CALIBRATION)):
            save_arrays(folder / f"{number}.npz", feed)
        variants = {"fp32": [], **WEIGHTS, "--int8": ["--int8", "--calibration", name]}
        common = [*fixed_shapes(model), "--disable", "winograd"]
        rows = _compare(model, {k: [*common, *v] for k, v in variants.items()}, feeds, method)
        got, want = (_peer_logits(each, feeds) for each in (quantised, model))
    size = f"{quantised.size_bytes() / 1e6:.0f}"
    return rows | {f"{ONNX_RUNTIME}'s static int8": [size, "", "", *_closeness(got, want)]}


def _peer_logits(model: Model, feeds: Sequence[Arrays]) -> np.ndarray:
    session = onnxruntime.InferenceSession(model.onnx, onnxruntime_options(threads=0))
    return np.concatenate([session.run(["logits"], feed)[0] for feed in feeds])


def _decoder_rows(method: Method) -> dict[str, list[str]]:
    """Times one step, and judges the logits for each token of a text."""
    [model] = exported_models([DECODER])
    tokens = np.array([Tokenizer.from_file(str(model.tokenizer)).encode(TEXT).ids])
    feed = load_arrays(Model(model.folder).inputs) | {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "position_ids": np.arange(tokens.size)[None],
    }
    return _compare(model, {"fp32": [], **WEIGHTS}, [feed], method)


def time_precisions(method: Method) -> bool:
    print(probe_machine(method.threads).describe(), method.describe(), "", sep="\n")
    passed = True
    for title, work in {"ResNet-50": _classifier_rows, "SmolLM2-135M": _decoder_rows}.items():
        rows = attempt(title, partial(work, method))
        print(markdown_table([title, *HEADER], rows or {"all": None}, list), flush=True)
        passed = passed and rows is not None
    return passed
