"""Runs compiled models through the runtime's C API, which works with any version of Python."""

import ctypes
import mmap
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int64": 7, "float16": 10}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int32),
        ("rank", c_size_t),
        ("sizes", ctypes.POINTER(c_int64)),
        ("data", c_void_p),
    )


class _Trial(ctypes.Structure):
    _fields_ = (
        ("kernel", c_char_p),
        ("launches", c_int),
        ("schedule", c_char_p),
        ("seconds", c_double),
        ("refusal", c_char_p),
        ("is_kept", c_int),
    )


def _tensor(array: NDArray[Any], address: int) -> _Tensor:
    sizes = (c_int64 * array.ndim)(*array.shape)
    return _Tensor(_ELEMENT_TYPES[array.dtype.name], array.ndim, sizes, address)


def _array_like(tensor: _Tensor) -> NDArray[Any]:
    [dtype] = [name for name, number in _ELEMENT_TYPES.items() if number == tensor.type]
    return np.empty(tensor.sizes[: tensor.rank], dtype)


class Runtime:
    """Nothing is ever freed, as each of the pack's jobs is a process."""

    def __init__(self, folder: Path) -> None:
        # Loading what it needs first spares the user LD_LIBRARY_PATH.
        runtime = folder / "libgraphweld_runtime.so"
        for needed in set(folder.iterdir()) - {runtime}:
            ctypes.CDLL(str(needed))
        self.library = ctypes.CDLL(str(runtime))
        self.library.gw_last_error.restype = self.library.gw_program_device_name.restype = c_char_p
        self.library.gw_device_memory_address.restype = c_void_p
        self.library.gw_program_trial_count.restype = c_size_t
        self._images: list[object] = []

    def call(self, function: str, *arguments: object) -> None:
        if getattr(self.library, function)(*arguments) != 0:
            raise RuntimeError(self.library.gw_last_error().decode())

    def create(self, function: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.call(function, *arguments, byref(handle))
        return handle

    def load(self, model: Path | mmap.mmap, device: int | None, threads: int = 0) -> c_void_p:
        options = self.create("gw_load_options_create")
        self.call("gw_load_options_set_threads", options, threads)
        if device is not None:
            self.call("gw_load_options_set_device", options, device)
        if isinstance(model, Path):
            return self.create("gw_program_load", bytes(model), options)
        self.call("gw_load_options_set_check_weights", options, 0)
        self._images.append(image := (ctypes.c_char * len(model)).from_buffer(model))
        size = c_size_t(len(model))
        return self.create("gw_program_load_in_place", image, size, None, None, options)

    def device_name(self, program: c_void_p) -> str:
        return str(self.library.gw_program_device_name(program).decode())

    def trials(self, program: c_void_p) -> list[dict[str, Any]]:
        found = []
        for index in range(self.library.gw_program_trial_count(program)):
            self.call("gw_program_trial", program, c_size_t(index), byref(trial := _Trial()))
            values = {field[0]: getattr(trial, field[0]) for field in _Trial._fields_}
            found.append({k: v.decode() if isinstance(v, bytes) else v for k, v in values.items()})
        return found


class Context:
    """One context of a program, with its inputs and its states set."""

    def __init__(
        self,
        runtime: Runtime,
        program: c_void_p,
        inputs: dict[str, NDArray[Any]],
        states: list[str],
        on_device: bool,
    ) -> None:
        self._runtime, self._program, self._inputs = runtime, program, inputs
        self._context = runtime.create("gw_context_create", program)
        self._on_device = on_device
        if on_device:
            self._call("gw_context_keep_outputs_on_device", 1)
        for name, array in inputs.items():
            setter, address = "gw_context_set_input", array.ctypes.data
            if name in states:
                setter = "gw_context_set_state"
            elif on_device:
                memory, address = self._allocate(array)
                self._copy("gw_device_memory_write", memory, array)
                setter = "gw_context_set_device_input"
            self._call(setter, name.encode(), byref(_tensor(array, address)))
        self._length = inputs[states[0]].shape[2] if states else None

    def _call(self, function: str, *arguments: object) -> None:
        self._runtime.call(function, self._context, *arguments)

    def _allocate(self, like: NDArray[Any]) -> tuple[c_void_p, int]:
        size = c_size_t(like.nbytes)
        memory = self._runtime.create("gw_device_memory_create", self._program, size)
        return memory, self._runtime.library.gw_device_memory_address(memory)

    def _copy(self, function: str, memory: c_void_p, array: NDArray[Any]) -> None:
        place = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
        self._runtime.call(function, memory, c_size_t(0), *place)

    def run(self) -> None:
        self._call("gw_context_run")

    def rewind(self) -> None:
        """Takes the states back to the length that they were given."""
        if self._length is not None:
            self._call("gw_context_rewind", c_int64(self._length))

    def result(self, name: str, steps: int = 1) -> NDArray[Any]:
        """An output after so many runs from the given states. On a device they are made twice."""
        self.rewind()
        for _ in range(steps):
            self.run()
        self._call("gw_context_output", name.encode(), byref(tensor := _Tensor()))
        array = _array_like(tensor)
        if not self._on_device:
            ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
            return array
        memory, address = self._allocate(array)
        array.fill(np.nan)  # So that an element that is never written shows.
        place = c_void_p(address), c_size_t(array.nbytes)
        self._call("gw_context_set_device_output", name.encode(), *place)
        self.rewind()
        for _ in range(steps):
            self._copy("gw_device_memory_write", memory, array)
            self.run()
        self._copy("gw_device_memory_read", memory, array)
        return array

    def state(self, name: str) -> NDArray[Any]:
        self._call("gw_context_get_state", name.encode(), byref(tensor := _Tensor()))
        array = _array_like(tensor)
        ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
        return array

    def tune(self, seconds: float) -> c_void_p:
        self.rewind()
        return self._runtime.create("gw_context_tune", self._context, c_double(seconds))
