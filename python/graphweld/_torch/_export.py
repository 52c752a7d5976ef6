"""Turns Dynamo's graph into an ONNX model, with PyTorch's exporter.

Weights stay inputs of the model, so that one export serves any values of them.
"""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.export import Dim, ExportedProgram
from torch.fx import GraphModule, Node

from graphweld._torch._fallback import UnsupportedError
from graphweld._torch._plan import Formula, Plan, input_name
from graphweld._torch._substitutes import SUBSTITUTES
from graphweld._torch._tensors import from_order, in_order
from graphweld._torch._translations import TRANSLATIONS

_MUTATION = "it changes an input or a buffer in place"


class Conditions:
    """What an export assumed of sizes. It traces the graph anew, and may assume more than Dynamo.

    A size is known by its argument's position and its axis, which for an integer is None.
    """

    def __init__(self, sizes: dict[tuple[int, int | None], int | torch.SymInt]) -> None:
        symbolic = {place: x.node for place, x in sizes.items() if isinstance(x, torch.SymInt)}
        self._fixed = {place: x for place, x in sizes.items() if place not in symbolic}
        self._symbols = {place: size._expr for place, size in symbolic.items()}
        self._formulas = {place: size.expr for place, size in symbolic.items()}
        self._ranges: dict[Any, Any] = {}
        self._facts: list[Any] = []
        for known in {size.shape_env for size in symbolic.values()}:
            self._ranges |= known.var_to_range
            self._facts += [guard.expr for guard in known.guards]
            self._facts += [x.expr for xs in known.deferred_runtime_asserts.values() for x in xs]

    def hold_for(self, arguments: Sequence[Any]) -> bool:
        def size_at(place: tuple[int, int | None]) -> int:
            position, axis = place
            return int(arguments[position] if axis is None else arguments[position].shape[axis])

        values = {x: size_at(place) for place, x in self._symbols.items() if x.is_Symbol}
        return (
            all(size_at(place) == size for place, size in self._fixed.items())
            and all(size_at(place) == x.subs(values) for place, x in self._formulas.items())
            and all(value in self._ranges[symbol] for symbol, value in values.items())
            and all(fact.subs(values) == True for fact in self._facts)  # noqa: E712  (SymPy's)
        )


@dataclass(frozen=True)
class Export:
    model: bytes
    conditions: Conditions
    scalars: str  # The floats that it holds as constants, as `scalars_of` gives them.
    integers: list[int]  # The positions of the integers that are inputs.


def scalars_of(plan: Plan, arguments: Sequence[Any]) -> str:
    """As text, in which NaN equals itself and the two zeros differ."""
    return repr([arguments[position].item() for position in plan.scalars])


def output_name(index: int) -> str:
    return f"result{index}"


class _Function(torch.nn.Module):  # type: ignore[misc]
    """Takes the plan's inputs and gives its outputs, each with its axes in the order of memory."""

    def __init__(self, plan: Plan, arguments: Sequence[Any]) -> None:
        super().__init__()
        self.plan = plan
        self.body = _graph_of_outputs(plan)
        sizes = [size for each in plan.inputs for size in each.sizes]
        self.integers = [
            position
            for position, formula in plan.integers.items()
            if not isinstance(formula, int) and formula not in sizes
        ]
        self.known: list[Any] = [None] * len(arguments)
        for position in plan.integers:
            self.known[position] = arguments[position]
        for position in plan.scalars:
            self.known[position] = np.array(arguments[position].item())  # It has `item` too.
        self.eval()

    def forward(self, *given: Any) -> tuple[torch.Tensor, ...]:
        arguments, count = list(self.known), len(self.plan.inputs)
        sizes: dict[Formula, Any] = {}
        for each, tensor in zip(self.plan.inputs, given[:count], strict=True):
            arguments[each.position] = from_order(tensor, each.order)
            for formula, size in zip(each.sizes, arguments[each.position].shape, strict=True):
                if sizes.setdefault(formula, size) is not size:
                    torch._check(size == sizes[formula])
        for position, formula in self.plan.integers.items():
            arguments[position] = sizes.get(formula, arguments[position])
        for position, integer in zip(self.integers, given[count:], strict=True):
            arguments[position] = integer
        results = zip(self.plan.outputs, self.body(*arguments), strict=True)
        return tuple(in_order(result, output.order) for output, result in results)


def export(plan: Plan, arguments: Sequence[Any]) -> Export:
    function = _Function(plan, arguments)
    places: list[list[tuple[int, int | None]]] = []
    examples: list[Any] = []
    dynamic: list[Any] = []
    with _quietly(), torch.inference_mode(False), torch.no_grad():
        for each in plan.inputs:
            argument, axes = arguments[each.position], each.order or range(len(each.sizes))
            places.append([(each.position, axis) for axis in axes])
            sizes = [argument.shape[axis] for axis in axes]
            examples.append(torch.empty(sizes, dtype=argument.dtype, device="cpu"))
            dynamic.append(
                [Dim.STATIC if isinstance(each.sizes[x], int) else Dim.AUTO for x in axes]
            )
        for position in function.integers:
            places.append([(position, None)])
            examples.append(arguments[position])
            dynamic.append(Dim.AUTO)
        shapes = (tuple(dynamic),) if dynamic else None
        traced = torch.export.export(function, tuple(examples), dynamic_shapes=shapes, strict=False)
        _check_operators(traced, has_gaps=any(each.has_gaps for each in plan.inputs))
        # The exporter's optimiser takes numbers near 0 and 1 for them, and we have our own.
        exported = torch.onnx.export(
            traced, optimize=False, verbose=False, custom_translation_table=TRANSLATIONS
        )
    if exported.exported_program.graph_signature.user_inputs_to_mutate:
        raise UnsupportedError(_MUTATION)

    values = {node.name: node.meta["val"] for node in traced.graph.find_nodes(op="placeholder")}
    specs = [x.arg for x in traced.graph_signature.input_specs if x.kind.name == "USER_INPUT"]
    assumed: dict[tuple[int, int | None], Any] = {}
    for spec, place in zip(specs, places, strict=True):
        value = values[spec.name]
        assumed.update(zip(place, getattr(value, "shape", [value]), strict=True))
    positions = [each.position for each in plan.inputs] + function.integers
    names = {spec.name: input_name(x) for spec, x in zip(specs, positions, strict=True)}
    model = _serialised(exported, names, len(plan.outputs))
    return Export(model, Conditions(assumed), scalars_of(plan, arguments), function.integers)


def _graph_of_outputs(plan: Plan) -> GraphModule:
    graph = torch.fx.Graph()
    copies: dict[Node, Node] = {}
    for node in plan.module.graph.nodes:
        if node.op != "output" and node.target is not torch._C._set_grad_enabled:
            copies[node] = graph.node_copy(node, copies.__getitem__)
            copies[node].meta, copies[node].type = {}, None
            copies[node].target = SUBSTITUTES.get(node.target, node.target)
    graph.output(tuple(copies[output.node] for output in plan.outputs))
    return GraphModule(plan.module, graph)


def _serialised(exported: Any, input_names: dict[str, str], output_count: int) -> bytes:
    for port in exported.model.graph.inputs:
        port.name = input_names[port.name]
    model = exported.model_proto
    if len(model.graph.output) != output_count:
        raise UnsupportedError("the exporter dropped one of its results")
    # Renaming wouldn't do, as one value may be an input too, or several outputs.
    for index, port in enumerate(model.graph.output):
        model.graph.node.add(op_type="Identity", input=[port.name], output=[output_name(index)])
        port.name = output_name(index)
    return bytes(model.SerializeToString())


def _check_operators(traced: ExportedProgram, has_gaps: bool) -> None:
    """Refuses what the exporter would drop or change without a word."""
    for name in traced.graph_signature.inputs_to_lifted_tensor_constants:
        [node] = traced.graph.find_nodes(op="placeholder", target=name)
        if any(user.target != torch.ops.aten.lift_fresh_copy.default for user in node.users):
            raise UnsupportedError("it holds tensors that aren't its arguments")
    for module in traced.graph_module.modules():
        for node in module.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload):
                _check_operator(node, has_gaps)


def _check_operator(node: Node, has_gaps: bool) -> None:
    operator, schema = node.target, node.target._schema
    given = {each.name: each.default_value for each in schema.arguments}
    given |= dict(zip(given, node.args, strict=False)) | node.kwargs
    if torch.Tag.nondeterministic_seeded in operator.tags:
        switches = ("train", "training", "dropout", "dropout_p")
        is_off = any(given.get(name) == 0 for name in switches)
        if not is_off and not ("dropout" in schema.name and given.get("p") == 0):
            raise UnsupportedError(f"{schema.name} draws from PyTorch's random numbers")
    is_training = given.get("training") or given.get("use_input_stats")
    if is_training and given.get("running_mean") is not None:
        raise UnsupportedError(_MUTATION)
    # An input with gaps is traced as a dense one, whose views and copies may be others.
    if schema.is_mutable and has_gaps:
        raise UnsupportedError("it works in place, and has an input with gaps")
    if torch.Tag.inplace_view in operator.tags and schema.name != "aten::detach_":
        raise UnsupportedError(f"{schema.name} changes a tensor's shape in place")
    is_custom = operator.namespace not in ("aten", "prims")
    if schema.name == "aten::_assert_async" or (is_custom and not node.users):
        raise UnsupportedError(f"{schema.name} has a side effect")


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter's remarks are about a model that the user never wrote."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
