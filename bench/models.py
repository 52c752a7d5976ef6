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


@dataclass(frozen=True)
class Model:
    """A folder with a model, inputs for it, and the outputs that they should give."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def inputs(self) -> Path:
        return self.folder / "inputs.npz"

    @property
    def expected(self) -> Path:
        return self.folder / "expected.npz"

    @property
    def tokenizer(self) -> Path:
        """Only published text models have one."""
        return self.folder / "tokenizer.json"

    def size_bytes(self) -> int:
        """The size of the model with its external data, which is nearly all weights."""
        return sum(file.stat().st_size for file in self.folder.glob("model.onnx*"))


def models_folder() -> Path:
    cache = os.environ.get("GRAPHWELD_BENCH_CACHE") or "~/.cache/graphweld"
    return Path(cache).expanduser().resolve() / "models"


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


def exported_models(wanted: Sequence[str]) -> list[Model]:
    folder = models_folder()
    # An export in progress has a hidden folder.
    names = sorted(path.parent.name for path in folder.glob("[!.]*/model.onnx"))
    if not names:
        raise BenchError(f"{folder} holds no models; `make models` exports them")
    return [Model(folder / name) for name in select(wanted, names)]


def load_arrays(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


def save_arrays(path: Path, arrays: Arrays) -> None:
    np.savez(path, allow_pickle=False, **arrays)
