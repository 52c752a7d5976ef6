"""Builds one small model with its inputs, and a line that describes it."""

import itertools
import math
import random
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from bench.models import Arrays

Array = NDArray[Any]
Shape = Sequence[int]
Outputs = str | list[str]
Choice = TypeVar("Choice")

OPSET = 21
LATER_OPSETS = {"Attention": 23, "RMSNormalization": 23, "RotaryEmbedding": 23}
LATER_OPSETS |= {"Swish": 24, "TensorScatter": 24, "BitCast": 26, "CumProd": 26}
MOST_ELEMENTS = 10_000_000
MOST_LISTED = 8


class UnfitError(Exception):
    """The sizes that were drawn don't suit the layer, so others must be."""


def require(condition: object) -> None:
    if not condition:
        raise UnfitError


class Dynamic(int):
    """A size that the model leaves open. Arithmetic on it gives a fixed size."""

    name: str

    def __new__(cls, name: str, size: int) -> Self:
        self = super().__new__(cls, size)
        self.name = name
        return self


def _shape_text(shape: Shape, dtype: np.dtype[Any]) -> str:
    sizes = [f"{size.name}:{size}" if isinstance(size, Dynamic) else str(size) for size in shape]
    return f"({','.join(sizes)}){'' if dtype == np.float32 else dtype}"


def _value_text(value: Any) -> str:
    items = np.ravel(value).tolist()
    return ",".join(f"{item:.3g}" if isinstance(item, float) else str(item) for item in items)


class Net:
    """A model under construction. Every choice and every number follows from `seed`."""

    def __init__(self, seed: str, is_dynamic: bool = False) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(64))
        self.is_dynamic = is_dynamic
        self.inputs: Arrays = {}
        self.title = ""  # Stands for the list of nodes, where that would be long.
        self.steps_allowed = 0  # How far a requantised output may be from ONNX Runtime's.
        self._graph = onnx.GraphProto(name="layer")
        self._texts: dict[str, str] = {}
        self._node_texts: list[str] = []
        self._names = (f"v{number}" for number in itertools.count())

    def pick(self, *choices: Choice) -> Choice:
        return self.random.choice(choices)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def open_size(self, name: str, size: int) -> int:
        """A size that is dynamic in the layers that have dynamic sizes."""
        return Dynamic(name, size) if self.is_dynamic else size

    def uniform(self, shape: Shape, low: float = -2, high: float = 2) -> Array:
        require(math.prod(shape) <= MOST_ELEMENTS)
        return np.asarray(self.numbers.random(shape, np.float32) * (high - low) + low, np.float32)

    def integers(self, shape: Shape, low: int, high: int, dtype: DTypeLike = np.int64) -> Array:
        require(math.prod(shape) <= MOST_ELEMENTS)
        return np.asarray(self.numbers.integers(low, high, shape, np.int32), dtype)

    def weights(self, *shape: int, depth: int = 1) -> Array:
        """Numbers that keep the magnitude of a sum over `depth` products."""
        return self.uniform(shape, -math.sqrt(3 / depth), math.sqrt(3 / depth))

    def feed(self, array: Array, shape: Shape | None = None) -> str:
        """Makes an input. `shape` says which of its sizes are dynamic."""
        name, shape = next(self._names), array.shape if shape is None else shape
        sizes = [size.name if isinstance(size, Dynamic) else int(size) for size in shape]
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self._graph.input.append(helper.make_tensor_value_info(name, element, sizes))
        self.inputs[name] = array.reshape(shape)
        self._texts[name] = _shape_text(shape, array.dtype)
        return name

    def floats(self, shape: Shape, low: float = -2, high: float = 2) -> str:
        return self.feed(self.uniform(shape, low, high), shape)

    def ints(self, shape: Shape, low: int, high: int, dtype: DTypeLike = np.int64) -> str:
        return self.feed(self.integers(shape, low, high, dtype), shape)

    def distinct(self, shape: Shape) -> str:
        """An input of numbers between 0 and 1 that has no ties."""
        count = math.prod(shape)
        require(count <= MOST_ELEMENTS)
        return self.feed((self.numbers.permutation(count) / count).astype(np.float32), shape)

    def text_of(self, name: str) -> str:
        return self._texts[name]

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        name = next(self._names)
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        is_listed = array.size <= MOST_LISTED and not isinstance(value, np.ndarray)
        self._texts[name] = (
            _value_text(array) if is_listed else f"const{_shape_text(array.shape, array.dtype)}"
        )
        return name

    def several(self, count: int, op: str, *operands: Any, **attributes: Any) -> list[str]:
        """Adds a node with `count` results. An operand that isn't a name becomes a constant."""
        domain = "com.microsoft" if op.startswith("ms.") else None
        inputs = [each if isinstance(each, str) else self.constant(each) for each in operands]
        outputs = [next(self._names) for _ in range(count)]
        kind = op.removeprefix("ms.")
        self._graph.node.append(
            helper.make_node(kind, inputs, outputs, None, None, domain, **attributes)
        )
        words = [op, *(self._texts[name] for name in inputs if name in self._texts)]
        for name, value in attributes.items():
            if not isinstance(value, onnx.GraphProto):
                words.append(f"{name}:{_value_text(value)}".replace("_", "-"))
        self._node_texts.append(" ".join(words))
        return outputs

    def node(self, op: str, *operands: Any, **attributes: Any) -> str:
        return self.several(1, op, *operands, **attributes)[0]

    def describe(self) -> str:
        return self.title or " + ".join(self._node_texts)

    def model(self, outputs: Outputs) -> bytes:
        standard = [node.op_type for node in self._graph.node if not node.domain]
        opset = max([OPSET, *(LATER_OPSETS.get(op, OPSET) for op in standard)])
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=10)
        for name in [outputs] if isinstance(outputs, str) else outputs:
            model.graph.output.add(name=name)
        return bytes(model.SerializeToString())
