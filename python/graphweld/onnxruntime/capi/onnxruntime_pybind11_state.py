"""The exceptions, and all else that ONNX Runtime's extension module shares with its package."""

import sys
from typing import Any

from graphweld.onnxruntime import _real
from graphweld.onnxruntime._errors import (
    EngineError,
    EPFail,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoadCanceled,
    ModelLoaded,
    ModelRequiresCompilation,
    NoModel,
    NoSuchFile,
    NotFound,
    NotImplemented,
    RuntimeException,
)

__all__ = [
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoadCanceled",
    "ModelLoaded",
    "ModelRequiresCompilation",
    "NoModel",
    "NoSuchFile",
    "NotFound",
    "NotImplemented",
    "RuntimeException",
]

_in_real = _real.lookup_in(".capi._pybind_state")


def __getattr__(name: str) -> Any:
    package = vars(sys.modules["graphweld.onnxruntime"])
    return package[name] if name in package.get("__all__", ()) else _in_real(name)
