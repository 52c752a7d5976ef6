"""The steps that are timed, and how each engine takes one from a cache that stays in place."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.decoders.files import Files
from bench.decoders.onnx_file import cache_names
from bench.engines import ONNX_RUNTIME, OURS
from bench.worker import onnxruntime_options

LLAMA_CPP = "llama.cpp"
# Flash attention is llama.cpp's default, but not that of its Python package. Each wins some steps.
NO_FLASH = "llama.cpp without flash attention"


@dataclass(frozen=True)
class Step:
    title: str
    cached: int  # The positions that come before it.
    tokens: int = 1  # For each text.
    batch: int = 1
    every_position: bool = False  # Whether it needs more logits than the last position's.
    our_state_type: str | None = None

    @property
    def length(self) -> int:
        return self.cached + self.tokens

    def cache_element_bytes(self, engine: str) -> int:
        is_fp16 = self.our_state_type == "fp16" if engine == OURS else engine != ONNX_RUNTIME
        return 2 if is_fp16 else 4


STEPS = {
    "prompt": Step("Prompt of 512", cached=0, tokens=512),
    "decode128": Step("Decode at 128", cached=128),
    "decode2048": Step("Decode at 2,048", cached=2048, our_state_type="fp16"),
    "batch4": Step("A batch of 4 at 128", cached=128, batch=4),
    "draft4": Step("4 draft tokens at 128", cached=128, tokens=4, every_position=True),
}

# Keeps so many positions of the cache, continues them with the tokens, and gives the logits.
Decode = Callable[[NDArray[np.int64], int], NDArray[Any]]


def _mask(tokens: NDArray[np.int64], cached: int) -> NDArray[np.int64]:
    return np.ones((len(tokens), cached + tokens.shape[1]), np.int64)


# Each of these imports its own engine, so that a process holds only one.
@cache
def _program(model: Path, state_type: str | None, every_position: bool, threads: int) -> Any:
    import graphweld

    return graphweld.compile(
        model,
        state="auto",
        state_type=state_type,
        last=[] if every_position else ["logits"],
        compute="int8",
        threads=threads,
        cache=False,
    )


def _graphweld(files: Files, step: Step, threads: int) -> Decode:
    stream = _program(files.onnx, step.our_state_type, step.every_position, threads).stream()

    def decode(tokens: NDArray[np.int64], cached: int) -> Any:
        stream.rewind(cached)
        return stream.run({"input_ids": tokens, "attention_mask": _mask(tokens, cached)})["logits"]

    return decode


@cache
def _session(model: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime_options(threads, exact=False)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _onnxruntime(files: Files, step: Step, threads: int) -> Decode:
    """Each past shares a buffer with its present, and the mask says how much of it is in use."""
    import onnxruntime

    session = _session(files.onnx if step.every_position else files.pruned_onnx, threads)
    binding = session.io_binding()
    shape = (step.batch, files.sizes.kv_heads, step.length, files.sizes.head_size)
    buffers = []
    for past, present in cache_names(files.sizes).items():
        buffers.append(onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32)))
        binding.bind_ortvalue_input(past, buffers[-1])
        binding.bind_ortvalue_output(present, buffers[-1])

    def decode(tokens: NDArray[np.int64], cached: int) -> Any:
        mask = _mask(tokens, cached)
        binding.bind_cpu_input("input_ids", tokens)
        binding.bind_cpu_input("attention_mask", mask)
        binding.bind_output("logits")
        session.run_with_iobinding(binding)
        return binding.get_outputs()[len(buffers)].numpy()

    return decode


@cache
def _llama(model: Path) -> Any:
    from bench.decoders.llama_cpp_context import load_model

    return load_model(model)


def _llama_cpp(files: Files, step: Step, threads: int, flash: bool = True) -> Decode:
    from bench.decoders.llama_cpp_context import Context

    context = Context(_llama(files.gguf), step.batch, step.length, threads, flash)
    return lambda tokens, cached: context.run(tokens, cached, step.every_position)


ENGINES: dict[str, Callable[[Files, Step, int], Decode]] = {
    OURS: _graphweld,
    LLAMA_CPP: _llama_cpp,
    NO_FLASH: partial(_llama_cpp, flash=False),
    ONNX_RUNTIME: _onnxruntime,
}
# As the command line has them.
SHORT_NAMES = {OURS: OURS, "llama": LLAMA_CPP, "llama-no-flash": NO_FLASH, "ort": ONNX_RUNTIME}
