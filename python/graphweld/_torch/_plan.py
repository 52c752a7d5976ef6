"""Reads Dynamo's graph: what its arguments are, and how its results lie in memory.

Sizes are kept as formulas. Comparing Dynamo's own symbolic integers would add to its guards.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from graphweld._torch._fallback import UnsupportedError
from graphweld._torch._tensors import NUMPY_TYPES, Order, in_order, memory_order

Formula: TypeAlias = Any  # An int, or an expression of SymPy's.

# They give no value, and change nothing that outlasts the graph once they are paired.
_OPENERS = {"_enter_autocast", "_enter_inference_mode"}
_CLOSERS = {"_exit_autocast", "_exit_inference_mode"}
_HARMLESS = {*_OPENERS, *_CLOSERS, "_set_grad_enabled", "_log_api_usage_once", "setitem", "_check"}
_LAYOUT_READERS = {"as_strided", "as_strided_", "stride", "storage_offset", "data_ptr"}


@dataclass(frozen=True)
class Input:
    """A tensor that the graph reads."""

    position: int  # Among the arguments.
    sizes: tuple[Formula, ...]
    order: Order
    has_gaps: bool  # No order of its axes makes it contiguous.
    is_weight: bool

    @property
    def name(self) -> str:
        return input_name(self.position)


@dataclass(frozen=True)
class Layout:
    sizes: tuple[Formula, ...]
    strides: tuple[Formula, ...]
    offset: Formula

    def at(self, symbols: Mapping[Any, int]) -> "Layout":
        return Layout(
            tuple(evaluate(size, symbols) for size in self.sizes),
            tuple(evaluate(stride, symbols) for stride in self.strides),
            evaluate(self.offset, symbols),
        )


@dataclass(frozen=True)
class Output:
    """A new tensor that the program fills."""

    node: Node
    dtype: torch.dtype
    layout: Layout
    order: Order


@dataclass(frozen=True)
class View:
    """A result that is an argument or an output, or shares the memory of one."""

    base: int  # Counts through the arguments and then the outputs.
    layout: Layout | None  # None for the base itself. Its offset is from the base's.


def input_name(position: int) -> str:
    return f"argument{position}"


def evaluate(formula: Formula, symbols: Mapping[Any, int]) -> int:
    return formula if isinstance(formula, int) else int(formula.subs(symbols))


class Plan:
    """Raises `UnsupportedError` for a graph that can't be a pure function of CPU tensors.

    Attributes:
        inputs: The tensors among the arguments.
        integers: The formula of each integer that the graph reads, by position.
        scalars: The positions of Python's floats, which Dynamo wraps in tensors.
        symbols: The position of the argument that gives each symbol its value.
        outputs: What the program computes.
        results: What the graph returns: views, and the formulas of integers.
        dtypes: The types of all its tensors.
    """

    def __init__(self, module: GraphModule, arguments: Sequence[Any]) -> None:
        self.module = module
        self.inputs: list[Input] = []
        self.integers: dict[int, Formula] = {}
        self.scalars: list[int] = []
        self.symbols: dict[Any, int] = {}
        self.outputs: list[Output] = []
        self.dtypes: set[torch.dtype] = set()
        self._placeholders = list(module.graph.find_nodes(op="placeholder"))
        # The first tensor in each block of memory.
        self._bases: dict[int, Node] = {}
        _check_modes(module)
        for node in module.graph.nodes:
            _check_node(node)
            if isinstance(value := _value(node), torch.Tensor):
                self._bases.setdefault(_memory(value), node)
                self.dtypes.add(value.dtype)
        for position, (node, argument) in enumerate(
            zip(self._placeholders, arguments, strict=True)
        ):
            self._add_argument(position, node, argument)
        self.results = [self._result(node) for node in module.graph.output_node().args[0]]

    def _add_argument(self, position: int, node: Node, argument: Any) -> None:
        value = _value(node)
        if isinstance(value, torch.SymInt):
            # Without the underscore, it would be what Dynamo has since found it equal to.
            self.symbols[value.node._expr] = position
            if node.users:
                self.integers[position] = _formula(value)
        elif not isinstance(value, torch.Tensor) or not _is_plain(argument):
            raise UnsupportedError(f"it takes a {type(argument).__name__} that is no plain tensor")
        elif node.users and value.ndim == 0 and all(user.target == "item" for user in node.users):
            self.scalars.append(position)
        elif node.users:
            sizes = tuple(map(_formula, value.shape))
            order = memory_order(argument.shape, argument.stride())
            has_gaps = not in_order(argument, order).is_contiguous()
            is_weight = _is_weight(node, argument) and all(isinstance(x, int) for x in sizes)
            self.inputs.append(Input(position, sizes, order, has_gaps, is_weight))

    def _result(self, node: Node) -> View | Formula:
        value = _value(node)
        if isinstance(value, int | torch.SymInt) and not isinstance(value, bool):
            return _formula(value)
        if not isinstance(value, torch.Tensor):
            raise UnsupportedError(f"it returns a {type(value).__name__}")
        if value.requires_grad and node.op != "placeholder":
            raise UnsupportedError("it needs gradients. For inference, use torch.no_grad()")
        base = node if node.op == "placeholder" else self._bases[_memory(value)]
        whole = _value(base)
        if whole.dtype != value.dtype or value.is_neg():
            raise UnsupportedError("it returns a view that reads memory as other numbers")
        if base.op == "placeholder":
            if base is not node and self._shares_memory(base):
                raise UnsupportedError("it returns a view of arguments that share memory")
            index = self._placeholders.index(base)
        else:
            index = len(self._placeholders) + self._output_for(base)
        if value is whole:
            return View(index, None)
        offset = _formula(value.storage_offset()) - _formula(whole.storage_offset())
        return View(index, _layout(value, offset))

    def _shares_memory(self, base: Node) -> bool:
        """Dynamo doesn't promise that the arguments of later calls will overlap alike."""
        others = [_value(node) for node in self._placeholders if node is not base]
        memories = [_memory(other) for other in others if isinstance(other, torch.Tensor)]
        return _memory(_value(base)) in memories

    def _output_for(self, node: Node) -> int:
        if all(output.node is not node for output in self.outputs):
            value = _value(node)
            order = memory_order([*map(_hint, value.shape)], [*map(_hint, value.stride())])
            self.outputs.append(Output(node, value.dtype, _layout(value, 0), order))
        return [output.node for output in self.outputs].index(node)


def target_name(node: Node) -> str:
    return str(getattr(node.target, "__name__", node.target))


def _check_modes(module: GraphModule) -> None:
    if torch.is_autocast_enabled("cpu"):
        raise UnsupportedError("autocast is on")
    if torch.autograd.forward_ad._current_level >= 0:
        raise UnsupportedError("it needs forward gradients")
    names = [target_name(node) for node in module.graph.nodes if node.op == "call_function"]
    is_paired = sum(x in _OPENERS for x in names) == sum(x in _CLOSERS for x in names)
    switches = module.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
    # Dynamo calls a back end in the mode in which the graph starts.
    if not is_paired or (switches and switches[-1].args[0] != torch.is_grad_enabled()):
        raise UnsupportedError("it leaves PyTorch in another mode")


def _check_node(node: Node) -> None:
    value = _value(node)
    if node.op == "call_module" or (node.op == "get_attr" and isinstance(value, torch.Tensor)):
        raise UnsupportedError("it holds tensors that aren't its arguments")
    if node.op in ("call_function", "call_method"):
        name = target_name(node)
        if name in _LAYOUT_READERS:
            raise UnsupportedError(f"{name} depends on how a tensor lies in memory")
        if value is None and not node.users and name not in _HARMLESS:
            raise UnsupportedError(f"{name} has a side effect")
    if isinstance(value, torch.Tensor):
        if value.device.type != "cpu":
            raise UnsupportedError(f"it has a tensor on the device {value.device.type}")
        if value.layout != torch.strided or value.is_nested:
            raise UnsupportedError("it has a tensor that isn't dense")
        if value.dtype not in NUMPY_TYPES:
            raise UnsupportedError(f"it has a tensor of {value.dtype}")
    is_symbolic = isinstance(value, torch.Tensor | torch.SymInt | torch.SymFloat | torch.SymBool)
    if is_symbolic and free_unbacked_symbols(value):
        raise UnsupportedError("a size or a Python number in it depends on a tensor's values")


def _is_plain(argument: Any) -> bool:
    return (
        type(argument) in (torch.Tensor, torch.nn.Parameter)
        and not argument.is_neg()
        and not torch._C._functorch.is_functorch_wrapped_tensor(argument)
    )


def _is_weight(node: Node, argument: torch.Tensor) -> bool:
    """Dynamo marks the parameters and buffers of modules as static."""
    is_static = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    return isinstance(argument, torch.nn.Parameter) or bool(is_static)


def _value(node: Node) -> Any:
    return node.meta.get("example_value")


def _memory(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _formula(size: int | torch.SymInt) -> Formula:
    if isinstance(size, int):
        return size
    return int(size.node.expr) if size.node.expr.is_number else size.node.expr


def _hint(size: int | torch.SymInt) -> int:
    return size if isinstance(size, int) else int(size.node.hint)


def _layout(tensor: torch.Tensor, offset: Formula) -> Layout:
    return Layout(tuple(map(_formula, tensor.shape)), tuple(map(_formula, tensor.stride())), offset)
