"""Keeps a compiled program for each set of weights that an exported graph is called with."""

import weakref
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch

import graphweld
from graphweld._torch._export import Export
from graphweld._torch._plan import Input
from graphweld._torch._tensors import as_array, in_order
from graphweld._torch._weights import Contents, contents_of

# Beyond these, compiling would cost more than constants save, so weights become inputs.
_MOST_CHANGES = 2
_MOST_PROGRAMS = 64


class Compiled:
    """A program, which is dropped as soon as one of its weights changes or is freed."""

    def __init__(self, program: graphweld.Program, weights: Mapping[int, Contents]) -> None:
        self.program: graphweld.Program | None = program
        self.constants = frozenset(weights)
        self.is_checked = False
        self._weights = {
            position: (contents.serial, weakref.ref(contents, self._drop))
            for position, contents in weights.items()
        }

    def _drop(self, _: object) -> None:
        self.program = None

    def lost_weights(self) -> dict[int, int]:
        """The serial number of each weight that is gone, by its position."""
        return {at: serial for at, (serial, alive) in self._weights.items() if alive() is None}


class Programs:
    def __init__(self, export: Export, inputs: list[Input], keywords: Mapping[str, Any]) -> None:
        self.export = export
        self._keywords = keywords
        self._weights = [each for each in inputs if each.is_weight]
        self._compiled: dict[object, Compiled] = {}
        self._lost: defaultdict[int, set[int]] = defaultdict(set)

    def for_weights(self, arguments: Sequence[Any]) -> tuple[graphweld.Program, Compiled]:
        keywords = {"threads": torch.get_num_threads(), **self._keywords}
        key, weights = self._look_at(arguments, keywords["threads"])
        if key not in self._compiled:
            self._give_up_on_restless_weights()
            key, weights = self._look_at(arguments, keywords["threads"])
        if key not in self._compiled:
            values = {
                each.name: as_array(in_order(arguments[each.position], each.order))
                for each in self._weights
                if each.position in weights
            }
            program = graphweld.compile(self.export.model, values=values, **keywords)
            self._compiled[key] = Compiled(program, weights)
        compiled = self._compiled[key]
        assert compiled.program  # `weights` keeps it alive.
        return compiled.program, compiled

    def _look_at(
        self, arguments: Sequence[Any], threads: int | None
    ) -> tuple[object, dict[int, Contents]]:
        key: list[object] = [threads]
        weights = {}
        for each in self._weights:
            weight = arguments[each.position]
            if contents := contents_of(weight):
                weights[each.position] = contents
                key.append((each.position, contents.serial, weight.storage_offset()))
        return tuple(key), weights

    def _give_up_on_restless_weights(self) -> None:
        for key, compiled in list(self._compiled.items()):
            if compiled.program is None:
                del self._compiled[key]
                for position, serial in compiled.lost_weights().items():
                    self._lost[position].add(serial)
        self._weights = [x for x in self._weights if len(self._lost[x.position]) <= _MOST_CHANGES]
        if len(self._compiled) >= _MOST_PROGRAMS:
            self._weights = []
            self._compiled.clear()
