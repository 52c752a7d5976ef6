"""The extension module's contents, under their other name."""

from graphweld.onnxruntime.capi import onnxruntime_pybind11_state as _state
from graphweld.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403

__getattr__ = _state.__getattr__
