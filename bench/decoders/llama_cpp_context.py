"""llama.cpp through its C interface, at its own defaults unless it is told otherwise."""

import sys
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from bench.errors import BenchError

Tokens = NDArray[np.int64]  # Batch, positions.

_ERROR_LEVEL = 4  # ggml's, for a log message.


def _log(level: int, text: bytes, _: Any) -> None:
    if level == _ERROR_LEVEL:
        sys.stderr.write(text.decode(errors="replace"))


_LOG = llama_cpp.llama_log_callback(_log)  # The library keeps only its address.
llama_cpp.llama_log_set(_LOG, None)
llama_cpp.llama_backend_init()


def load_model(path: Path) -> Any:
    settings = llama_cpp.llama_model_default_params()
    if model := llama_cpp.llama_model_load_from_file(bytes(path), settings):
        return model
    raise BenchError(f"llama.cpp can't load {path}")


def quantise(source: Path, target: Path, kind: str) -> None:
    """As `llama-quantize` does, for a kind such as Q4_0."""
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target), settings):
        raise BenchError(f"llama.cpp can't quantise {source} to {kind}")


class Context:
    """A cache of up to `length` positions for each of `batch` texts."""

    def __init__(
        self, model: Any, batch: int, length: int, threads: int, flash: bool = True
    ) -> None:
        settings = llama_cpp.llama_context_default_params()
        settings.n_seq_max = batch
        settings.n_ctx = settings.n_batch = batch * -(-length // 256) * 256  # It pads as far.
        settings.n_threads = settings.n_threads_batch = threads
        if not flash:
            settings.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
        self._context = llama_cpp.llama_init_from_model(model, settings)
        if not self._context:
            raise BenchError(f"llama.cpp can't make a context of {batch} x {length} positions")
        self._batch = llama_cpp.llama_batch_init(batch * length, 0, 1)
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))

    def run(self, tokens: Tokens, cached: int, every_position: bool) -> NDArray[np.float32]:
        """The logits for tokens after the first `cached`. The next run overwrites them."""
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self._context), -1, cached, -1)
        rows, count = tokens.shape
        batch = self._batch
        batch.n_tokens = tokens.size
        for index, token in enumerate(tokens.ravel().tolist()):
            row, position = divmod(index, count)
            batch.token[index], batch.pos[index] = token, cached + position
            batch.n_seq_id[index], batch.seq_id[index][0] = 1, row
            batch.logits[index] = every_position or position == count - 1
        if status := llama_cpp.llama_decode(self._context, batch):
            raise BenchError(f"llama.cpp's decoding ended with status {status}")
        shape = (rows, count if every_position else 1, self._vocabulary)
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self._context), shape)
