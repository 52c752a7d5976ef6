"""OrtValue, which here is a NumPy array under another interface."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from graphweld.onnxruntime._devices import require_cpu
from graphweld.onnxruntime._elements import dtype_of, number_of, require_whole_bytes, tensor_type
from graphweld.onnxruntime._errors import MisuseError

_DLPACK_CPU = (1, 0)


class _Capsule:
    """NumPy takes a DLPack capsule only from an object that hands it out."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_: object) -> object:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU


class OrtValue:
    """A tensor in the CPU's memory. From a session that fell back, it may be a list or a dict."""

    def __init__(self, contents: Any) -> None:
        self._contents = contents

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        """Shares the array's memory, if it is contiguous."""
        require_cpu(device_type)
        if not isinstance(numpy_obj, np.ndarray) or numpy_obj.dtype.kind in "OSUT":
            found = getattr(numpy_obj, "dtype", type(numpy_obj).__name__)
            raise MisuseError(f"expected a NumPy array of numbers, but found {found}")
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> Self:
        """Reads the array's bits as another type, such as uint16's as bfloat16."""
        dtype = dtype_of(onnx_element_type)
        if data.dtype != dtype:
            require_whole_bytes(dtype)
        if data.itemsize != dtype.itemsize:
            raise MisuseError(f"expected elements as wide as {dtype}, but found {data.dtype}")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: int | DTypeLike,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: object = None,
    ) -> Self:
        require_cpu(device_type)
        return cls(np.zeros(shape, dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        tensor: Any = data if hasattr(data, "__dlpack__") else _Capsule(data)
        return cls.ortvalue_from_numpy(np.from_dlpack(tensor))

    @property
    def _array(self) -> NDArray[Any]:
        if not isinstance(self._contents, np.ndarray):
            raise MisuseError(f"expected a tensor, but found {type(self._contents).__name__}")
        return self._contents

    def numpy(self) -> NDArray[Any]:
        """Shares the value's memory."""
        return self._array.view()

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def element_type(self) -> int:
        return number_of(self._array.dtype)

    def data_type(self) -> str:
        return tensor_type(self.element_type())

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def has_value(self) -> bool:
        return self._contents is not None

    def is_tensor(self) -> bool:
        return isinstance(self._contents, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._contents, list) and all(
            isinstance(each, np.ndarray) for each in self._contents
        )

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Takes as many elements as the value has, of its type, in any shape."""
        new, old = np.asarray(data), self._array
        if (new.size, new.dtype) != (old.size, old.dtype):
            raise MisuseError(
                f"expected {old.size} {old.dtype} elements, but found {new.size} of {new.dtype}"
            )
        old[...] = new.reshape(old.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self._array.__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU


def contents_of(value: Any) -> Any:
    """What an OrtValue holds. Anything else stands for itself."""
    return value._contents if isinstance(value, OrtValue) else value


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)
