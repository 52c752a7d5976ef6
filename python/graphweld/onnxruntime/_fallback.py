"""The engine that hands a session to the real ONNX Runtime."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from graphweld.onnxruntime import _real
from graphweld.onnxruntime._description import ModelMetadata, NodeArg
from graphweld.onnxruntime._devices import CPU_PROVIDER
from graphweld.onnxruntime._errors import from_real
from graphweld.onnxruntime._options import GraphOptimizationLevel, RunOptions, SessionOptions
from graphweld.onnxruntime._settings import settings
from graphweld.onnxruntime._values import contents_of


@contextlib.contextmanager
def _raising_ours() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise from_real(error) from None


def _twin(options: SessionOptions | RunOptions, kind: Any) -> Any:
    """The real package's options, with those of our public fields that its version has."""
    twin = kind()
    for name in (field.name for field in dataclasses.fields(options)):
        if not name.startswith("_") and hasattr(twin, name):
            value = getattr(options, name)
            setattr(twin, name, type(getattr(twin, name))(value))
    return twin


def _node_args(ports: Sequence[Any]) -> list[NodeArg]:
    return [NodeArg(port.name, port.type, port.shape) for port in ports]


class RealEngine:
    program = None

    def __init__(self, source: str | bytes, options: SessionOptions, **keywords: Any) -> None:
        with _raising_ours():
            real = _real.load()
            real.set_default_logger_severity(settings.severity)
            if settings.seed is not None:
                real.set_seed(settings.seed)
            # ONNX Runtime only borrows initialisers.
            self._borrowed: list[Any] = []
            self._session = real.InferenceSession(
                source, self._session_options(real, options), [CPU_PROVIDER], **keywords
            )

    def _session_options(self, real: Any, options: SessionOptions) -> Any:
        own_threads = dataclasses.replace(
            options, intra_op_num_threads=options._threads, use_per_session_threads=True
        )
        twin = _twin(own_threads, real.SessionOptions)
        for name, size in options._sizes.items():
            twin.add_free_dimension_override_by_name(name, size)
        for name, size in options._denoted_sizes.items():
            twin.add_free_dimension_override_by_denotation(name, size)
        for key, value in options._entries.items():
            twin.add_session_config_entry(key, value)
        for name, array in options._initialisers.items():
            self._borrowed.append(real.OrtValue.ortvalue_from_numpy(array))
            twin.add_initializer(name, self._borrowed[-1])
        for name, array in options._external_initialisers.items():
            self._borrowed.append(real.OrtValue.ortvalue_from_numpy(array))
            twin.add_external_initializers([name], self._borrowed[-1:])
        for files in options._files_in_memory:
            twin.add_external_initializers_from_files_in_memory(*files)
        for library in options._libraries:
            twin.register_custom_ops_library(library)
        # Beyond this level it writes operators in a layout that only its own kernels know.
        if options.optimized_model_filepath:
            level = min(
                options.graph_optimization_level, GraphOptimizationLevel.ORT_ENABLE_EXTENDED
            )
            twin.graph_optimization_level = real.GraphOptimizationLevel(int(level))
        return twin

    def inputs(self) -> list[NodeArg]:
        return _node_args(self._session.get_inputs())

    def outputs(self) -> list[NodeArg]:
        return _node_args(self._session.get_outputs())

    def overridable(self) -> list[NodeArg]:
        return _node_args(self._session.get_overridable_initializers())

    def metadata(self) -> ModelMetadata:
        real = self._session.get_modelmeta()
        return ModelMetadata(*(getattr(real, x.name) for x in dataclasses.fields(ModelMetadata)))

    def end_profiling(self) -> str:
        return str(self._session.end_profiling())

    def profiling_start_ns(self) -> int:
        return int(self._session.get_profiling_start_time_ns())

    def run(
        self,
        names: Sequence[str] | None,
        feeds: Mapping[str, object],
        options: RunOptions | None,
        out: Mapping[str, NDArray[Any]] | None,
    ) -> list[Any]:
        with _raising_ours(), self._run_options(options) as twin:
            contents = {name: contents_of(value) for name, value in feeds.items()}
            return list(self._session.run(names, contents, twin))

    def run_in_place(self, *_: object, **__: object) -> None:
        """The binding copies the real one's results."""

    @staticmethod
    @contextlib.contextmanager
    def _run_options(options: RunOptions | None) -> Iterator[Any]:
        if options is None:
            yield None
            return
        twin = _twin(options, _real.load().RunOptions)
        for key, value in options._entries.items():
            twin.add_run_config_entry(key, value)
        options._twins.append(twin)
        try:
            if options.terminate:
                twin.terminate = True
            yield twin
        finally:
            options._twins.remove(twin)
