"""Stands in for ONNX Runtime in ordinary scripts: `import graphweld.onnxruntime as ort`.

A session compiles its model, or finds it in the compile cache. Settings that only tune ONNX
Runtime's own machinery are accepted and change nothing.
"""

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

import graphweld
from graphweld import _native
from graphweld._onnx_header import read_header
from graphweld._options import Model, source_of

__version__ = graphweld.__version__

Provider = str | tuple[str, Mapping[str, Any]]

_CPU = "CPUExecutionProvider"
_TYPE_NAMES = {"float32": "float", "float64": "double"}
_WARNING_SEVERITY = 2
_default_severity = _WARNING_SEVERITY


class GraphOptimizationLevel(enum.IntEnum):
    """Every level gets all of graphweld's optimisations."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Kernels always run in sequence, each on all threads."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """The thread count, the log severity and the fixed sizes take effect."""

    intra_op_num_threads: int = 0
    log_severity_level: int = -1
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    log_verbosity_level: int = 0
    logid: str = ""
    _sizes: dict[str, int] = field(default_factory=dict, init=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes a size, which specialises the code."""
        self._sizes[name] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise graphweld.Error(f"the session options have no entry named '{key}'")
        return self._entries[key]


@dataclass(slots=True)
class RunOptions:
    """A run logs nothing, so these change nothing."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""


@dataclass(frozen=True)
class NodeArg:
    """An input or output, with a type such as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str]


@dataclass(frozen=True)
class ModelMetadata:
    """A .weld file keeps only the custom map."""

    custom_metadata_map: dict[str, str]
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 2**63 - 1  # ONNX Runtime's value for a model without one.


def get_available_providers() -> list[str]:
    return [_CPU]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """3 (errors) and 4 (fatal errors) silence the sessions' warnings."""
    global _default_severity
    _default_severity = severity


def _describe(port: graphweld.Port) -> NodeArg:
    element = _TYPE_NAMES.get(port.dtype.name, port.dtype.name)
    return NodeArg(port.name, f"tensor({element})", list(port.shape))


class InferenceSession:
    """Runs a model, given as a path or as bytes. A .weld works too.

    Attributes:
        program: The `graphweld.Program` behind it.
    """

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        self._options = options = sess_options or SessionOptions()
        self._warn_of_missing(providers)
        if options.enable_profiling:
            self._warn("no profile is written; `graphweld perf MODEL --kernels` times each kernel")
        if options.optimized_model_filepath:
            self._warn("no optimised model is written; `session.program.save` writes a .weld")

        source, threads = source_of(path_or_bytes), options.intra_op_num_threads
        if _native.is_weld(source):
            self.program = graphweld.load(source, threads=threads)
            header = {}
        else:
            self.program = graphweld.compile(source, dims=options._sizes, threads=threads)
            header = read_header(source)
        self._metadata = ModelMetadata(self.program.metadata, **header)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """The outputs that are named, or with None all of them, in new arrays."""
        outputs = self.program.run(input_feed)
        try:
            return [outputs[name] for name in output_names or outputs]
        except KeyError as error:
            known = ", ".join(map(repr, outputs))
            message = f"the model has no output named {error}. Its outputs are: {known}"
            raise graphweld.Error(message) from None

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self.program.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(port) for port in self.program.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_CPU: {}}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self._warn_of_missing(providers)

    def _warn_of_missing(self, providers: Sequence[Provider] | None) -> None:
        for provider in [providers] if isinstance(providers, str) else providers or []:
            name = provider if isinstance(provider, str) else provider[0]
            if name != _CPU:
                self._warn(f"the provider '{name}' is skipped: graphweld has only '{_CPU}'", 4)

    def _warn(self, message: str, stacklevel: int = 3) -> None:
        severity = self._options.log_severity_level
        if (severity if severity >= 0 else _default_severity) <= _WARNING_SEVERITY:
            warnings.warn(message, stacklevel=stacklevel)
