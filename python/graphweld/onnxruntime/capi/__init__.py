"""The names under which scripts reach into ONNX Runtime's extension module."""

from graphweld.onnxruntime import _real
from graphweld.onnxruntime.capi import (
    _pybind_state,
    onnxruntime_inference_collection,
    onnxruntime_pybind11_state,
)

__getattr__ = _real.lookup_in(".capi")

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
