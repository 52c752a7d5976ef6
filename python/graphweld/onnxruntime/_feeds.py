"""Takes and refuses feeds as ONNX Runtime does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphweld._arrays import dense_array, type_name
from graphweld._errors import Error
from graphweld.onnxruntime._description import DeclaredPort, Description
from graphweld.onnxruntime._elements import dtype_of
from graphweld.onnxruntime._errors import (
    InvalidArgument,
    MisuseError,
    WrongTypeError,
    WrongValueError,
)
from graphweld.onnxruntime._values import contents_of


def require_inputs(feeds: Mapping[str, object], names: list[str]) -> None:
    if not hasattr(feeds, "keys"):
        raise WrongTypeError(f"expected a dict of inputs, but found {type(feeds).__name__}")
    if missing := [name for name in names if name not in feeds]:
        raise WrongValueError(f"the inputs {missing} are missing from the feeds {list(feeds)}")


def _array(port: DeclaredPort, value: Any) -> NDArray[Any]:
    dtype, role = dtype_of(port.element_type), f"input '{port.name}'"
    try:
        if isinstance(value, list):
            value = np.array(value, dtype)
        elif not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
            value = np.from_dlpack(value)
        array = dense_array(role, value, dtype)
    except (Error, BufferError, OverflowError, TypeError, ValueError) as error:
        raise MisuseError(f"{role}: can't make an array of {dtype} of this: {error}") from None
    if array.dtype != dtype:
        raise InvalidArgument.because(
            f"{role}: expected {dtype} elements, but found {type_name(array)}. "
            f"Convert the array first, in NumPy with .astype('{dtype}')"
        )
    return array


def _check_shape(port: DeclaredPort, shape: tuple[int, ...]) -> None:
    if not port.shape:  # ONNX Runtime lets a declared scalar have any shape.
        return
    if len(shape) != len(port.shape) or any(
        isinstance(stated, int) and stated != size
        for stated, size in zip(port.shape, shape, strict=True)
    ):
        raise InvalidArgument.because(
            f"input '{port.name}': expected the shape {list(port.shape)}, but found {list(shape)}"
        )


def checked_feeds(feeds: Mapping[str, object], model: Description) -> dict[str, NDArray[Any]]:
    """An array that needs no converting stays the same object."""
    given = {name: contents_of(value) for name, value in feeds.items() if value is not None}
    ports = model.inputs | model.overridable
    arrays = {}
    for name, value in given.items():
        if name not in ports:
            known = ", ".join(map(repr, model.inputs)) or "none"
            raise InvalidArgument.because(
                f"the model has no input named {name!r}. Its inputs are: {known}"
            )
        arrays[name] = _array(ports[name], value)
        _check_shape(ports[name], arrays[name].shape)
    require_inputs(arrays, list(model.inputs))
    return arrays
