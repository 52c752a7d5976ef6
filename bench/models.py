"""Where exported models live, and what a model's folder holds."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.errors import BenchError

Arrays = dict[str, NDArray[Any]]
Cases = dict[str, Arrays]  # Sets of inputs, by name.


@dataclass(frozen=True)
class Model:
    """A folder with a model, inputs for it, and the outputs that they should give."""

    folder: Path
    case: str = ""  # A subfolder with other inputs and outputs, to use in their place.

    @property
    def name(self) -> str:
        return f"{self.folder.name}-{self.case}" if self.case else self.folder.name

    @property
    def precision(self) -> str:
        variant = self.folder.name.rpartition("-")[2]
        return variant if variant in ("fp16", "int8", "int4") else "fp32"

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def frozen_graph(self) -> Path:
        return self.folder / "model.pb"

    @property
    def source(self) -> Path:
        """Whichever of the two the folder holds."""
        return self.frozen_graph if self.frozen_graph.exists() else self.onnx

    @property
    def as_usually_written(self) -> Path:
        """The source, or a form of it that allows cheaper arithmetic than the expected outputs'."""
        allowing = self.folder / "model.allowing.onnx"
        return allowing if allowing.exists() else self.source

    @property
    def inputs(self) -> Path:
        return self.folder / self.case / "inputs.npz"

    @property
    def expected(self) -> Path:
        return self.folder / self.case / "expected.npz"

    @property
    def tokenizer(self) -> Path:
        """Only models that are checked on real text have one."""
        return self.folder / "tokenizer.json"

    def cases(self) -> list["Model"]:
        """The model with each set of inputs that its folder holds."""
        others = sorted(path.parent.name for path in self.folder.glob("*/inputs.npz"))
        return [Model(self.folder, case) for case in ["", *others]]

    def size_bytes(self) -> int:
        """The size of the model with its external data, which is nearly all weights."""
        return sum(file.stat().st_size for file in self.folder.glob(f"{self.source.name}*"))


def cache_folder() -> Path:
    cache = os.environ.get("GRAPHWELD_BENCH_CACHE") or "~/.cache/graphweld"
    return Path(cache).expanduser().resolve()


def models_folder() -> Path:
    return cache_folder() / "models"


def select(wanted: Sequence[str], available: Iterable[str]) -> list[str]:
    """The names that `wanted` picks: `resnet50` picks each `resnet50-*`, and nothing picks all."""
    names = list(available)
    chosen: list[str] = []
    for pattern in wanted:
        matches = [name for name in names if name == pattern or name.startswith(f"{pattern}-")]
        if not matches:
            raise BenchError(f"no model is named '{pattern}'; there are: {', '.join(names)}")
        chosen += matches
    return list(dict.fromkeys(chosen)) if wanted else names


def exported_models(wanted: Sequence[str], files: Sequence[str] = ("model.onnx",)) -> list[Model]:
    """Those among the folders that hold one of `files`."""
    folder = models_folder()
    # An export in progress has a hidden folder.
    exports = sorted(path.parent for file in files for path in folder.glob(f"[!.]*/{file}"))
    models = {case.name: case for export in exports for case in Model(export).cases()}
    if not models:
        raise BenchError(f"{folder} holds no models; `make models` exports them")
    return [models[name] for name in select(wanted, models)]


def load_arrays(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


def save_arrays(path: Path, arrays: Arrays) -> None:
    np.savez(path, allow_pickle=False, **arrays)
