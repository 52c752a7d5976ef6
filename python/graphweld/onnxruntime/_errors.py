"""ONNX Runtime's exceptions, each of which is a `graphweld.Error` too."""

# ruff: noqa: N818  (The names are ONNX Runtime's.)

import re
from typing import ClassVar, Self

from graphweld._errors import Error, InternalError


class StatusError(Error):
    """What ONNX Runtime raises for a status other than OK."""

    status: ClassVar[str]

    def __init_subclass__(cls, status: str = "") -> None:
        if status:
            cls.status = status
            _BY_NAME[cls.__name__] = cls

    @classmethod
    def because(cls, reason: object) -> Self:
        """Some scripts look for the status in the message."""
        return cls(f"[ONNXRuntimeError] : {cls.status} : {reason}")


_BY_NAME: dict[str, type[StatusError]] = {}


class Fail(StatusError, status="1 : FAIL"): ...


class InvalidArgument(StatusError, status="2 : INVALID_ARGUMENT"): ...


class NoSuchFile(StatusError, status="3 : NO_SUCHFILE"): ...


class NoModel(StatusError, status="4 : NO_MODEL"): ...


class EngineError(StatusError, status="5 : ENGINE_ERROR"): ...


class RuntimeException(StatusError, status="6 : RUNTIME_EXCEPTION"): ...


class InvalidProtobuf(StatusError, status="7 : INVALID_PROTOBUF"): ...


class ModelLoaded(StatusError, status="8 : MODEL_LOADED"): ...


class NotImplemented(StatusError, status="9 : NOT_IMPLEMENTED"): ...


class InvalidGraph(StatusError, status="10 : INVALID_GRAPH"): ...


class EPFail(StatusError, status="11 : EP_FAIL"): ...


class ModelLoadCanceled(StatusError, status="12 : MODEL_LOAD_CANCELED"): ...


class ModelRequiresCompilation(StatusError, status="13 : MODEL_REQUIRES_COMPILATION"): ...


class NotFound(StatusError, status="14 : NOT_FOUND"): ...


class InternalFail(Fail, InternalError):
    """A fault in graphweld."""


# Where ONNX Runtime raises one of Python's own.
class MisuseError(Error, RuntimeError): ...


class WrongValueError(Error, ValueError): ...


class WrongTypeError(Error, TypeError): ...


# The first pattern that graphweld's message matches gives the class. Otherwise it is Fail.
_KINDS: list[tuple[str, type[StatusError]]] = [
    (r"but found an empty file|nothing defines|an index is out of range", InvalidArgument),
    (r"expected an ONNX model|this is a folder", InvalidProtobuf),
    (r"unsupported operators?: (ai\.onnx|com\.microsoft)\.|isn't supported", NotImplemented),
    (r"unsupported operators?: \w+ ", InvalidGraph),
]


def from_graphweld(error: Error) -> StatusError:
    """The class that ONNX Runtime has for the same trouble, with graphweld's message."""
    if isinstance(error, StatusError):
        return error
    if isinstance(error, InternalError):
        return InternalFail.because(error)
    kind = next((kind for pattern, kind in _KINDS if re.search(pattern, str(error))), Fail)
    return kind.because(error)


def from_real(error: Exception) -> Error:
    """Scripts that use the stand-in catch its classes, not those of the real ONNX Runtime."""
    name = type(error).__name__
    if name in _BY_NAME:
        return _BY_NAME[name](*error.args)
    kinds = {"ValueError": WrongValueError, "TypeError": WrongTypeError}
    return kinds.get(name, MisuseError)(*error.args)
