"""Shows PyTorch's tensors as NumPy arrays, in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from graphweld._arrays import numpy_type

_TYPE_NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
NUMPY_TYPES = {getattr(torch, name): numpy_type(name) for name in _TYPE_NAMES.split()}

# A tensor's axes as they lie in memory, outermost first. None is the usual order.
Order = tuple[int, ...] | None


def memory_order(sizes: Sequence[int], strides: Sequence[int]) -> Order:
    """Axes whose strides say nothing, as they are of size 1 or broadcast, stay where they are."""
    axes = range(len(sizes))
    telling = [axis for axis in axes if sizes[axis] > 1 and strides[axis] > 0]
    by_stride = iter(sorted(telling, key=lambda axis: -strides[axis]))
    order = tuple(next(by_stride) if axis in telling else axis for axis in axes)
    return None if order == tuple(axes) else order


def in_order(tensor: torch.Tensor, order: Order) -> torch.Tensor:
    return tensor if order is None else tensor.permute(order)


def from_order(tensor: torch.Tensor, order: Order) -> torch.Tensor:
    return tensor if order is None else tensor.permute([*map(order.index, range(len(order)))])


class _Memory:
    def __init__(self, tensor: torch.Tensor) -> None:
        self.owner = tensor
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(tensor.shape),
            "typestr": f"|u{tensor.element_size()}",
            "data": (tensor.const_data_ptr(), False),
        }


def as_array(tensor: torch.Tensor) -> NDArray[Any]:
    """A view of a contiguous tensor, or else of a copy.

    `Tensor.numpy` would stop the tensor from ever being resized, and both it and DLPack would count
    as a write to a weight that is watched.
    """
    dtype = NUMPY_TYPES[tensor.dtype]
    if tensor.numel() == 0:
        return np.empty(tuple(tensor.shape), dtype)
    return np.asarray(_Memory(tensor.contiguous())).view(dtype)
