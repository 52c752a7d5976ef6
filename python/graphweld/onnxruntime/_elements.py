"""Element types, by ONNX's numbers and names and as NumPy's."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graphweld._arrays import numpy_type
from graphweld.onnxruntime._errors import MisuseError

# A type's place is its number.
_ONNX_NAMES = [
    "undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool",
    "float16", "double", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0",
    "uint2", "int2",
]  # fmt: skip
_RENAMED = {
    "float": "float32",
    "double": "float64",
    "string": "object",
    "float4e2m1": "float4_e2m1fn",
    "float8e8m0": "float8_e8m0fnu",
}
_NUMPY_NAMES = [_RENAMED.get(name, name.replace("float8e", "float8_e")) for name in _ONNX_NAMES]


def number_of(dtype: np.dtype[Any]) -> int:
    name = "object" if dtype.kind in "SUT" else dtype.name
    if name not in _NUMPY_NAMES:
        raise MisuseError(f"expected an element type that ONNX has, but found {name}")
    return _NUMPY_NAMES.index(name)


def dtype_of(element_type: int | DTypeLike) -> np.dtype[Any]:
    """From ONNX's number, or from anything that NumPy takes for a type."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if not 0 < element_type < len(_NUMPY_NAMES):
        raise MisuseError(f"expected ONNX's number for an element type, but found {element_type}")
    return numpy_type(_NUMPY_NAMES[element_type])


def tensor_type(number: int) -> str:
    """Such as "tensor(float)"."""
    return f"tensor({_ONNX_NAMES[number]})"


def require_whole_bytes(dtype: np.dtype[Any]) -> None:
    """For memory that is laid out as ONNX Runtime does it."""
    if dtype.name in ("int4", "uint4", "int2", "uint2", "float4_e2m1fn", "object"):
        raise MisuseError(f"{dtype} elements can't be read from raw memory, so pass an array")
