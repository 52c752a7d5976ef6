"""Compiles a model again for feeds that break what was assumed of their sizes."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from graphweld import _native
from graphweld._errors import BrokenAssumptionError, Error, InternalError
from graphweld._options import Options

_Result = TypeVar("_Result")

_MOST_VARIANTS = 16


def stamp_of(path: str) -> tuple[int, int] | None:
    """It changes when the file does."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _shape_of(array: Any) -> tuple[int, ...]:
    if not hasattr(array, "shape"):
        array = np.from_dlpack(array) if hasattr(array, "__dlpack__") else np.asarray(array)
    return tuple(array.shape)


class Variants:
    """The compiled forms of one model, each with its own assumptions."""

    def __init__(
        self, first: _native.Runnable, source: str | memoryview, options: Options, cache: bool
    ) -> None:
        # Copies, as the caller may fill its buffers again.
        self._options, self._cache = copy.deepcopy(options), cache
        if isinstance(source, str):
            self._source: str | memoryview = str(Path(source).absolute())
            self._stamp = stamp_of(source)
        else:
            self._source = source if isinstance(source.obj, bytes) else memoryview(bytes(source))
        # The last to work comes first. Threads replace the tuple whole, and so need no lock.
        self._runnables: tuple[_native.Runnable, ...] = (first,)

    def use(
        self, feeds: Mapping[str, object], work: Callable[[_native.Runnable], _Result]
    ) -> _Result:
        """What `work` gives with a form that suits the feeds."""
        untried = list(self._runnables)
        errors: list[BrokenAssumptionError] = []
        compiled_for: dict[str, int] | None = None
        while True:
            if not untried:
                findings = {
                    x.assumption or str(x.found): x.found
                    for x in reversed(errors)
                    if x.assumption or x.found
                }
                if findings == compiled_for:
                    raise Error(
                        f"{errors[-1].cause}, and that differs between the trips of a loop"
                        if errors[-1].assumption
                        else errors[-1].cause
                    )
                untried.append(self._compile(feeds, compiled_for := findings, errors[0]))
            runnable = untried.pop(0)
            try:
                result = work(runnable)
            except BrokenAssumptionError as error:
                errors.append(error)
                continue
            if runnable is not self._runnables[0]:
                others = [other for other in self._runnables if other is not runnable]
                self._runnables = (runnable, *others)[:_MOST_VARIANTS]
            return result

    def _compile(
        self, feeds: Mapping[str, object], findings: dict[str, int], broken: BrokenAssumptionError
    ) -> _native.Runnable:
        if isinstance(self._source, str) and stamp_of(self._source) != self._stamp:
            raise Error(
                f"{broken.cause}. The model would be compiled again for these inputs, but "
                f"{self._source} has changed or gone"
            )
        options = copy.copy(self._options)
        options.examples = {name: _shape_of(array) for name, array in feeds.items()}
        options.findings = findings
        if options.tune is not None:
            options.tune = 0.0  # A run is waiting, so only remembered winners are used.
        try:
            runnable = _native.compile(self._source, options, self._cache)
        except Error as error:
            if broken.assumption or isinstance(error, InternalError):
                raise
            # With no assumption to blame, the feeds were simply wrong.
            raise Error(broken.cause) from error
        runnable.draw_with(self._runnables[0])
        return runnable
