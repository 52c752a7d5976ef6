"""Where ONNX Runtime defines its Python classes."""

from graphweld.onnxruntime import _real
from graphweld.onnxruntime._binding import IOBinding
from graphweld.onnxruntime._devices import OrtDevice
from graphweld.onnxruntime._session import InferenceSession
from graphweld.onnxruntime._values import OrtValue

Session = InferenceSession

__getattr__ = _real.lookup_in(".capi.onnxruntime_inference_collection")

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session"]
