"""IOBinding: inputs and outputs that are named once, for any number of runs."""

import ctypes
import math
from collections.abc import Container, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from graphweld._errors import Error
from graphweld.onnxruntime._devices import require_cpu
from graphweld.onnxruntime._elements import dtype_of, require_whole_bytes
from graphweld.onnxruntime._errors import MisuseError, WrongValueError
from graphweld.onnxruntime._options import RunOptions
from graphweld.onnxruntime._values import OrtValue, contents_of

if TYPE_CHECKING:
    from graphweld.onnxruntime._session import InferenceSession


# Smaller states are copied sooner than the model is compiled again for them.
_LEAST_BYTES_IN_PLACE = 1 << 16


def _place_of(array: NDArray[Any]) -> Hashable:
    return array.ctypes.data, array.shape, array.strides, array.dtype


def _array_at(address: int, element_type: int | DTypeLike, shape: Sequence[int]) -> NDArray[Any]:
    dtype, sizes = dtype_of(element_type), tuple(map(int, shape))
    require_whole_bytes(dtype)
    if min(sizes, default=0) < 0:
        raise MisuseError(f"expected sizes of at least 0, but found {list(sizes)}")
    if 0 in sizes:
        return np.empty(sizes, dtype)
    if not address:
        raise MisuseError(f"expected the address of {dtype}{list(sizes)}, but found null")
    memory = (ctypes.c_byte * (math.prod(sizes) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(sizes)


class IOBinding:
    """Bound memory is read and written in place at each run, so it must outlive the runs."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, object] = {}
        # None for an output that each run allocates.
        self._destinations: dict[str, NDArray[Any] | None] = {}
        self._results: dict[str, Any] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: object) -> None:
        ports = self._session.get_inputs() + self._session.get_overridable_initializers()
        if name not in (known := [port.name for port in ports]):
            raise MisuseError(f"the model has no input named {name!r}. Its inputs are: {known}")
        self._inputs[name] = contents_of(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: int | DTypeLike,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, _array_at(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: int | DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without an address, each run gives a new array."""
        require_cpu(device_type)
        if buffer_ptr is None:
            self._destinations[name] = self._results[name] = None
        elif element_type is None or shape is None:
            raise WrongValueError(f"output '{name}': an address needs element_type and shape")
        else:
            self.bind_ortvalue_output(name, OrtValue(_array_at(buffer_ptr, element_type, shape)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._destinations[name] = self._results[name] = ortvalue.numpy()

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        return [OrtValue(result) for result in self._results.values()]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [None if result is None else result.copy() for result in self._results.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """The CPU's memory needs no waiting for."""

    def synchronize_outputs(self) -> None:
        """The CPU's memory needs no waiting for."""

    def _direct_destinations(self, others: Container[str] = ()) -> dict[str, NDArray[Any]]:
        """Memory that is also an input, as a recurrent state's is, is filled after the run."""
        taken = [value for value in self._inputs.values() if isinstance(value, np.ndarray)]
        direct = {}
        for name, array in self._destinations.items():
            if array is None or name in others:
                continue
            if not any(np.may_share_memory(array, x) for x in taken):
                direct[name] = array
                taken.append(array)
        return direct

    def _shared_buffers(self) -> dict[str, str]:
        """By input, the output that is bound to the very same memory, if those are large."""
        bound = {name: x for name, x in self._destinations.items() if x is not None}
        if sum(array.nbytes for array in bound.values()) < _LEAST_BYTES_IN_PLACE:
            return {}
        outputs = {_place_of(array): name for name, array in bound.items()}
        arrays = {name: x for name, x in self._inputs.items() if isinstance(x, np.ndarray)}
        pairs = {
            name: output for name, x in arrays.items() if (output := outputs.get(_place_of(x)))
        }
        return pairs if sum(arrays[name].nbytes for name in pairs) >= _LEAST_BYTES_IN_PLACE else {}

    def _outputs(self, options: RunOptions | None) -> list[Any]:
        names = list(self._destinations)
        if pairs := self._shared_buffers():
            shared = {output: self._destinations[output] for output in pairs.values()}
            out = self._direct_destinations(shared)
            others = self._session._engine.run_in_place(pairs, self._inputs, options, out)
            if others is not None:
                return [(shared if name in shared else others)[name] for name in names]
        return self._session._run(names, self._inputs, options, self._direct_destinations())

    def _run(self, options: RunOptions | None) -> None:
        if not self._destinations:
            raise MisuseError("expected at least one output to be bound")
        try:
            results = self._outputs(options)
        except Error as error:
            raise MisuseError(*error.args) from error
        for (name, array), result in zip(self._destinations.items(), results, strict=True):
            if array is None:
                self._results[name] = result
            elif (array.dtype, array.shape) != (result.dtype, result.shape):
                raise MisuseError(
                    f"output '{name}': expected {result.dtype}{list(result.shape)}, "
                    f"but {array.dtype}{list(array.shape)} is bound"
                )
            elif array is not result:
                array[...] = result
