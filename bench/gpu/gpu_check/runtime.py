"""Runs a .weld file of one input and one output through the runtime's C API."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ELEMENT_TYPES = {"float32": 1, "float16": 10}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_size_t),
        ("sizes", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
    )


class Runtime:
    def __init__(self, folder: Path) -> None:
        # Loading what it needs first spares the user LD_LIBRARY_PATH.
        runtime = folder / "libgraphweld_runtime.so"
        for needed in set(folder.iterdir()) - {runtime}:
            ctypes.CDLL(str(needed))
        self._library = ctypes.CDLL(str(runtime))
        self._library.gw_last_error.restype = ctypes.c_char_p

    def _call(self, function: str, *arguments: object) -> None:
        if getattr(self._library, function)(*arguments) != 0:
            raise RuntimeError(self._library.gw_last_error().decode())

    def load(
        self, weld: Path, x: NDArray[Any], name: str, like: NDArray[Any]
    ) -> Callable[[], NDArray[Any]]:
        """What runs it on `x`. The output `name` has the shape and type of `like`."""
        program, context = ctypes.c_void_p(), ctypes.c_void_p()
        self._call("gw_program_load", bytes(weld), None, ctypes.byref(program))
        self._call("gw_context_create", program, ctypes.byref(context))
        sizes = (ctypes.c_int64 * x.ndim)(*x.shape)
        tensor = Tensor(ELEMENT_TYPES[x.dtype.name], x.ndim, sizes, x.ctypes.data)
        self._call("gw_context_set_input", context, b"x", ctypes.byref(tensor))
        y = np.empty_like(like)
        memory = ctypes.c_void_p(y.ctypes.data), ctypes.c_size_t(y.nbytes)
        self._call("gw_context_set_output", context, name.encode(), *memory)

        def run() -> NDArray[Any]:
            self._call("gw_context_run", context)
            return y

        return run
