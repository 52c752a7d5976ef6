"""The random TinyLlama that is timed, as a file for each engine."""

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.decoders.llama import Architecture, random_weights
from bench.decoders.onnx_file import write_onnx
from bench.models import cache_folder


@dataclass(frozen=True)
class Files:
    sizes: Architecture

    @property
    def folder(self) -> Path:
        return cache_folder() / "decoders" / f"tinyllama-{self.sizes.layers}-layers"

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def pruned_onnx(self) -> Path:
        """It gives only the last position's logits."""
        return self.folder / "model.pruned.onnx"

    @property
    def gguf(self) -> Path:
        return self.folder / "model.gguf"

    def write_if_missing(self) -> None:
        from bench.decoders.gguf_file import write_gguf  # The other commands don't need `gguf`.

        if self.folder.exists():
            return
        print(f"writing {self.folder}", file=sys.stderr)
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        weights = random_weights(self.sizes)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder.parent) as staging:
            folder = Path(staging) / self.folder.name
            folder.mkdir()
            write_onnx(folder / self.onnx.name, self.sizes, weights)
            write_onnx(folder / self.pruned_onnx.name, self.sizes, weights, only_last=True)
            write_gguf(folder / self.gguf.name, self.sizes, weights)
            folder.rename(self.folder)
        os.sync()  # Writing them back would take a core from whatever is timed next.
