"""Runs one of Dynamo's graphs: compiled where it can, and otherwise eagerly."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch._dynamo.convert_frame import compile_lock

from graphweld._errors import Error
from graphweld._torch import _fallback
from graphweld._torch._check import agree
from graphweld._torch._export import export, output_name, scalars_of
from graphweld._torch._fallback import UnsupportedError
from graphweld._torch._plan import Formula, Layout, Plan, View, evaluate, input_name
from graphweld._torch._programs import Programs
from graphweld._torch._tensors import as_array, in_order

_MOST_EXPORTS = 8
_MOST_SIZES = 4096


@dataclass(frozen=True)
class _Sized:
    """What follows from the sizes of a call."""

    programs: Programs
    outputs: list[Layout]
    results: list[View | int]


class Runner:
    def __init__(
        self, module: torch.fx.GraphModule, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> None:
        self._module = module
        self._keywords = keywords
        self._exports: list[Programs] = []
        self._sized: dict[object, _Sized] = {}
        self._lock = threading.Lock()
        self._plan: Plan | None = None
        try:
            plan = Plan(module, arguments)
        except Exception as error:  # Whatever went wrong, PyTorch can run the graph.
            _fallback.warn(error)
            return
        if plan.outputs:  # Otherwise it only makes views, or works in place.
            self._plan = plan

    def run(self, *arguments: Any) -> Any:
        plan = self._plan
        if plan is None:
            return self._module.forward(*arguments)
        try:
            with self._lock:
                sized = self._for_sizes(plan, arguments)
                program, compiled = sized.programs.for_weights(arguments)
        except Exception as error:
            return self._give_up(error, arguments)

        feeds = {
            each.name: as_array(in_order(arguments[each.position], each.order))
            for each in plan.inputs
            if each.position not in compiled.constants
        }
        for position in sized.programs.export.integers:
            feeds[input_name(position)] = np.array(arguments[position], np.int64)
        outputs, out = [], {}
        for index, (output, layout) in enumerate(zip(plan.outputs, sized.outputs, strict=True)):
            tensor = torch.empty_strided(
                layout.sizes, layout.strides, dtype=output.dtype, device="cpu"
            )
            if not (dense := in_order(tensor, output.order)).is_contiguous():
                return self._give_up(UnsupportedError("it makes a tensor with gaps"), arguments)
            outputs.append(tensor)
            out[output_name(index)] = as_array(dense)
        try:
            program.run(feeds, out)
        except Error as error:
            # If the arguments are to blame, this raises PyTorch's own error and we carry on.
            return self._give_up(error, arguments)

        bases = [*arguments, *outputs]
        results = tuple(_viewed(x, bases) if isinstance(x, View) else x for x in sized.results)
        if not compiled.is_checked:
            if not agree(results, self._module.forward(*arguments), plan.dtypes, self._keywords):
                reason = "its first compiled result differs from PyTorch's"
                return self._give_up(UnsupportedError(reason), arguments)
            compiled.is_checked = True
        return results

    def _for_sizes(self, plan: Plan, arguments: Sequence[Any]) -> _Sized:
        scalars = scalars_of(plan, arguments)
        key = (scalars, *(arguments[position] for position in plan.symbols.values()))
        if sized := self._sized.get(key):
            return sized
        symbols = {symbol: arguments[position] for symbol, position in plan.symbols.items()}
        if len(self._sized) >= _MOST_SIZES:
            self._sized.clear()
        self._sized[key] = _Sized(
            self._programs_for(plan, arguments, scalars),
            [output.layout.at(symbols) for output in plan.outputs],
            [_result_at(result, symbols) for result in plan.results],
        )
        return self._sized[key]

    def _programs_for(self, plan: Plan, arguments: Sequence[Any], scalars: str) -> Programs:
        for each in self._exports:
            if each.export.scalars == scalars and each.export.conditions.hold_for(arguments):
                return each
        if len(self._exports) >= _MOST_EXPORTS:
            raise UnsupportedError(f"its floats or sizes called for over {_MOST_EXPORTS} exports")
        with compile_lock:  # Tracing changes PyTorch's global state.
            exported = export(plan, arguments)
        self._exports.append(Programs(exported, plan.inputs, self._keywords))
        return self._exports[-1]

    def _give_up(self, error: Exception, arguments: Sequence[Any]) -> Any:
        results = self._module.forward(*arguments)
        self._plan, self._exports, self._sized = None, [], {}
        _fallback.warn(error)
        return results


def _result_at(result: View | Formula, symbols: Mapping[Any, int]) -> View | int:
    if not isinstance(result, View):
        return evaluate(result, symbols)
    return View(result.base, result.layout and result.layout.at(symbols))


def _viewed(view: View, bases: Sequence[Any]) -> torch.Tensor:
    base, layout = bases[view.base], view.layout
    if layout is None:
        return base
    offset = base.storage_offset() + layout.offset
    return base.detach().as_strided(layout.sizes, layout.strides, offset)
