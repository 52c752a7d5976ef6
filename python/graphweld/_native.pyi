from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from graphweld._options import Options

# A path, or the bytes themselves.
_Source: TypeAlias = str | memoryview
_Port: TypeAlias = tuple[str, np.dtype[Any], tuple[int | str, ...]]
# As text and as JSON.
_Report: TypeAlias = tuple[str, str]
# Its name, kind and nodes, then its start and its length in nanoseconds of the monotonic clock.
_Launch: TypeAlias = tuple[str, str, list[str], int, int]
_Result = TypeVar("_Result")

version: str

class Runnable:
    def run(
        self, feeds: Mapping[str, object], out: Mapping[str, object] | None
    ) -> dict[str, Any]: ...
    def inputs(self) -> list[_Port]: ...
    def outputs(self) -> list[_Port]: ...
    def metadata(self) -> dict[str, str]: ...
    def origin(self) -> str: ...
    def save(self, path: str, /) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

def is_weld(model: _Source, /) -> bool: ...
def compile(model: _Source, options: Options, use_cache: bool, /) -> Runnable: ...
def load(model: _Source, threads: int, check_weights: bool, /) -> Runnable: ...
def unpickle(image: memoryview, origin: str, threads: int, /) -> Runnable: ...
def declaration(model: _Source, /) -> str: ...
def watch(
    work: Callable[[], _Result], stop: bytearray | None, launches: list[_Launch] | None
) -> _Result: ...
def explain(model: _Source | Runnable, options: Options, /) -> _Report: ...
def verify(
    model: _Source | Runnable,
    options: Options,
    feeds: dict[str, object],
    seed: int,
    source: _Source | None,
    expect: dict[str, object] | None,
    tol: float | None,
    atol: float | None,
    rtol: float | None,
    bisect: bool,
    max_drift: float | None,
) -> _Report: ...
