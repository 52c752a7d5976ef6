"""`onnxruntime.backend`: ONNX's interface to engines, over a session. It needs `onnx`."""

from collections.abc import Mapping
from typing import Any

from onnx.backend import base

from graphweld.onnxruntime import InferenceSession, SessionOptions
from graphweld.onnxruntime._errors import MisuseError


class OnnxRuntimeBackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **kwargs: Any) -> Any:
        """Takes arrays by name, in order, or one alone, and gives a list."""
        if not isinstance(inputs, Mapping):
            names = [port.name for port in self._session.get_inputs()]
            arrays = inputs if isinstance(inputs, list) else [inputs]
            inputs = dict(zip(names, arrays, strict=False))
        return self._session.run(None, inputs)


def supports_device(device: str) -> bool:
    return device == "CPU"


def is_compatible(model: object, device: str | None = None, **kwargs: Any) -> bool:
    return supports_device(device or "CPU")


def prepare(model: Any, device: str | None = None, **kwargs: Any) -> OnnxRuntimeBackendRep:
    """Keywords that name fields of `SessionOptions` set them."""
    if not is_compatible(model, device):
        raise MisuseError(f"expected the device 'CPU', but found {device!r}")
    if isinstance(model, OnnxRuntimeBackendRep):
        return model
    if isinstance(model, InferenceSession):
        return OnnxRuntimeBackendRep(model)
    fields = {name: value for name, value in kwargs.items() if hasattr(SessionOptions, name)}
    return OnnxRuntimeBackendRep(InferenceSession(model, SessionOptions(**fields)))


def run(model: Any, inputs: Any, device: str | None = None, **kwargs: Any) -> Any:
    return prepare(model, device, **kwargs).run(inputs)
