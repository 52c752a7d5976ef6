"""A model's ports and metadata, as its file declares them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import graphweld
from graphweld import _native
from graphweld.onnxruntime._elements import number_of, tensor_type
from graphweld.onnxruntime._options import SessionOptions

Size: TypeAlias = int | str | None

_NO_VERSION = 2**63 - 1  # ONNX Runtime's value for a model without one.
# Before it, every initialiser had to be listed as an input.
_FIRST_FORMAT_WITH_OVERRIDES = 4
_HEADER = ("producer_name", "graph_name", "domain", "description", "graph_description")


@dataclass(frozen=True)
class NodeArg:
    """An input or output, with a type such as "tensor(float)". A size with no name is None."""

    name: str
    type: str
    shape: list[Size]


@dataclass(frozen=True)
class ModelMetadata:
    """A .weld file keeps only the custom map."""

    custom_metadata_map: dict[str, str]
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = _NO_VERSION


@dataclass(frozen=True)
class DeclaredPort:
    """The type is ONNX's number, or 0 if none is stated. The shape is None if no rank is."""

    name: str
    element_type: int
    shape: tuple[Size, ...] | None

    @classmethod
    def of(cls, port: graphweld.Port) -> Self:
        return cls(port.name, number_of(port.dtype), port.shape)

    def node_arg(self) -> NodeArg:
        return NodeArg(self.name, tensor_type(self.element_type), list(self.shape or ()))


def _size(axis: Mapping[str, Any], options: SessionOptions) -> Size:
    stated: Size = axis["size"]
    if stated is not None:
        return stated
    denoted = options._denoted_sizes.get(axis["denotation"].lower(), axis["name"] or None)
    return options._sizes.get(axis["name"], denoted)


def _ports(ports: list[dict[str, Any]], options: SessionOptions) -> list[DeclaredPort]:
    return [
        DeclaredPort(
            port["name"],
            port["element_type"],
            None if port["shape"] is None else tuple(_size(x, options) for x in port["shape"]),
        )
        for port in ports
    ]


@dataclass(frozen=True)
class Description:
    """The sizes that a session's options fix are filled in.

    Attributes:
        inputs: Those that a run needs.
        overridable: The inputs that have an initialiser, which a run may replace.
        outputs: With any repeats.
        dims: The options' fixed sizes that the inputs have.
    """

    metadata: ModelMetadata
    inputs: dict[str, DeclaredPort]
    outputs: list[DeclaredPort]
    overridable: dict[str, DeclaredPort] = field(default_factory=dict)
    initialisers: dict[str, DeclaredPort] = field(default_factory=dict)
    dims: dict[str, int] = field(default_factory=dict)
    has_external_data: bool = False

    @classmethod
    def read(cls, source: str | bytes, options: SessionOptions) -> Self | None:
        """None for anything but an ONNX model."""
        declared = json.loads(
            _native.declaration(source if isinstance(source, str) else memoryview(source))
        )
        if declared is None:
            return None
        version = _NO_VERSION if declared["version"] is None else declared["version"]
        header = {name: declared[name] for name in _HEADER}
        stored = {port.name: port for port in _ports(declared["initialisers"], options)}
        inputs = _ports(declared["inputs"], options)
        can_override = declared["format_version"] >= _FIRST_FORMAT_WITH_OVERRIDES
        size_names = {
            axis["name"]
            for port in declared["inputs"]
            if port["name"] not in stored
            for axis in port["shape"] or ()
        }
        return cls(
            ModelMetadata(declared["metadata"], version=version, **header),
            {port.name: port for port in inputs if port.name not in stored},
            _ports(declared["outputs"], options),
            {port.name: port for port in inputs if port.name in stored and can_override},
            stored,
            {name: size for name, size in options._sizes.items() if name in size_names},
            declared["has_external_data"],
        )

    @classmethod
    def of(cls, program: graphweld.Program) -> Self:
        """For a model that declares nothing: a .weld or a TensorFlow graph."""
        inputs = {port.name: DeclaredPort.of(port) for port in program.inputs}
        outputs = [DeclaredPort.of(port) for port in program.outputs]
        return cls(ModelMetadata(program.metadata), inputs, outputs)

    def completed_by(self, program: graphweld.Program) -> Self:
        """Gives the compiler's findings to the outputs that state no type or no rank."""
        found = {port.name: port for port in program.outputs}
        stated = {size for port in self.inputs.values() for size in port.shape or ()}

        def completed(port: DeclaredPort) -> DeclaredPort:
            if port.name not in found or (port.element_type and port.shape is not None):
                return port
            known = DeclaredPort.of(found[port.name])
            sizes = [x if isinstance(x, int) or x in stated else None for x in known.shape or ()]
            return replace(known, shape=tuple(sizes))

        return replace(self, outputs=[completed(port) for port in self.outputs])
