"""The programs of a session: the usual one, and those that some feeds need of their own."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import graphweld
from graphweld._variants import stamp_of
from graphweld.onnxruntime._description import Description
from graphweld.onnxruntime._errors import Fail

Feeds: TypeAlias = Mapping[str, NDArray[Any]]

_MOST_PROGRAMS = 16
_MOST_HELD_BYTES = 64 << 20


class Programs:
    """Compiles for feeds that give an axis, replace an initialiser or aren't the stated scalars.

    It also compiles for caches that are bound as both an input and an output.

    Attributes:
        usual: The program for all other feeds, or None if every run has to give an axis.
    """

    def __init__(self, source: str | bytes, model: Description, keywords: dict[str, Any]) -> None:
        self.usual: graphweld.Program | None = None
        self._keywords = keywords
        self._overridable = set(model.overridable)
        self._scalars = {name for name, port in model.inputs.items() if port.shape == ()}
        self._constant_names: frozenset[str] = frozenset()
        self._recent: dict[Hashable, graphweld.Program] = {}
        try:
            self.usual = graphweld.compile(source, **keywords)
        except graphweld.ValuesNeededError as error:
            self._constant_names = frozenset(error.inputs)
        self._in_place: dict[Hashable, graphweld.Program | None] = {}
        has_cache = any(name.startswith("past") or "cache" in name for name in model.inputs)
        is_needed = bool(self.usual is None or self._overridable or self._scalars or has_cache)
        self._source = source
        self._stamp: tuple[int, int] | None = None
        if isinstance(source, str):
            self._hold_file(source, is_needed and not model.has_external_data)
        elif not is_needed:
            self._source = b""

    def _hold_file(self, source: str, may_read: bool) -> None:
        """Scripts often delete a model's file once they have a session, so a small one is read."""
        path = Path(source).absolute()
        if may_read and path.stat().st_size <= _MOST_HELD_BYTES:
            self._source = path.read_bytes()
        else:
            self._source, self._stamp = str(path), stamp_of(source)

    def latest(self) -> graphweld.Program | None:
        return next(reversed(list(self._recent.values())), None)

    def updating(self, pairs: Mapping[str, str]) -> graphweld.Program | None:
        """The program that writes these outputs over their inputs, if there can be one."""
        key = frozenset(pairs.items())
        if key not in self._in_place:
            keywords: dict[str, Any] = self._keywords | {"state": pairs}
            try:
                self._require_source()
                self._in_place[key] = graphweld.compile(self._source, **keywords)
            except (graphweld.Error, Fail):
                self._in_place[key] = None
        return self._in_place[key]

    def suiting(self, feeds: Feeds) -> tuple[graphweld.Program, Feeds]:
        """The program for these feeds, and those of them that it takes as inputs."""
        shapes = {
            name: array.shape
            for name, array in feeds.items()
            if name in self._overridable or (name in self._scalars and array.ndim > 0)
        }
        if self.usual and not shapes:
            return self.usual, feeds
        while True:
            values = {name: feeds[name] for name in sorted(self._constant_names & feeds.keys())}
            try:
                program = self._find(shapes, values)
            except graphweld.ValuesNeededError as error:
                if not (feeds.keys() - values.keys()) & set(error.inputs):
                    raise
                self._constant_names |= set(error.inputs)
            else:
                return program, {name: x for name, x in feeds.items() if name not in values}

    # Each step on `_recent` is atomic, so threads need no lock, which a fork could leave held.
    def _find(self, shapes: Mapping[str, tuple[int, ...]], values: Feeds) -> graphweld.Program:
        contents = [(name, array.shape, array.tobytes()) for name, array in values.items()]
        key = frozenset(shapes.items()), tuple(contents)
        program = self._recent.pop(key, None) or self._compile(shapes, values)
        self._recent[key] = program
        for oldest in list(self._recent)[:-_MOST_PROGRAMS]:
            self._recent.pop(oldest, None)
        return program

    def _require_source(self) -> None:
        if isinstance(self._source, str) and stamp_of(self._source) != self._stamp:
            raise Fail.because(
                f"{self._source}: these feeds need the model compiled again, "
                "but its file has changed or gone since the session was made"
            )

    def _compile(self, shapes: Mapping[str, tuple[int, ...]], values: Feeds) -> graphweld.Program:
        self._require_source()
        constants = {x: value for x, value in self._keywords["values"].items() if x not in shapes}
        # Copies, as a program may keep its options and the caller may fill its arrays again.
        constants |= {name: np.array(value) for name, value in values.items()}
        keywords: dict[str, Any] = self._keywords | {"shapes": shapes, "values": constants}
        return graphweld.compile(self._source, **keywords)
