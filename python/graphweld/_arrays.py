"""What the extension module calls for values that aren't dense arrays of the right type."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphweld._errors import Error

# The kinds of element that a Python bool, int or float may become.
_WIDER_KINDS = {"b": "b", "i": "iufV", "u": "iufV", "f": "fV"}


def numpy_type(name: str) -> np.dtype[Any]:
    if name in ("bfloat16", "int4", "uint4", "int2", "uint2") or name.startswith("float8"):
        import ml_dtypes  # noqa: F401  (Importing it teaches NumPy the name.)
    return np.dtype(name)


def type_name(array: NDArray[Any]) -> str:
    return "string" if array.dtype.kind in "SUT" else array.dtype.name


def dense_array(role: str, value: object, preferred: np.dtype[Any] | None) -> NDArray[Any]:
    """Keeps an array's type. Python's lists and numbers have none, so they take `preferred`."""
    try:
        array = np.asarray(value)
        is_untyped = type(value) in (list, tuple, bool, int, float)
        if is_untyped and preferred is not None:
            kinds = _WIDER_KINDS.get(array.dtype.kind, "")
            if preferred.kind in kinds or array.size == 0:
                array = np.asarray(array.tolist(), preferred).reshape(array.shape)
    except (ValueError, OverflowError) as error:
        raise Error(f"{role}: can't make an array of this: {error}") from None
    return np.require(array, array.dtype.newbyteorder("="), ["C_CONTIGUOUS", "ALIGNED"])
