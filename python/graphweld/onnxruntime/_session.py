"""InferenceSession, and the choice of what runs it."""

import copy
import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

from numpy.typing import DTypeLike, NDArray

import graphweld
from graphweld._options import Model, source_of
from graphweld.onnxruntime import _real
from graphweld.onnxruntime._binding import IOBinding
from graphweld.onnxruntime._compiled import CompiledEngine
from graphweld.onnxruntime._description import ModelMetadata, NodeArg
from graphweld.onnxruntime._devices import CPU_PROVIDER, OrtEpDevice, OrtMemoryInfo
from graphweld.onnxruntime._engine import Engine
from graphweld.onnxruntime._errors import (
    Fail,
    InvalidGraph,
    ModelLoadCanceled,
    NoSuchFile,
    NotImplemented,
    StatusError,
    WrongTypeError,
    WrongValueError,
)
from graphweld.onnxruntime._fallback import RealEngine
from graphweld.onnxruntime._feeds import require_inputs
from graphweld.onnxruntime._optimised_model import write_copy, write_with_real
from graphweld.onnxruntime._options import RunOptions, SessionOptions
from graphweld.onnxruntime._settings import log_warning, warn
from graphweld.onnxruntime._values import OrtValue

Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]


@functools.cache
def _background() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="graphweld-run")


os.register_at_fork(after_in_child=_background.cache_clear)


def _path_or_bytes(model: Model) -> str | bytes:
    try:
        source = model if isinstance(model, bytes) else source_of(model)
    except graphweld.Error as error:
        raise WrongTypeError(*error.args) from None
    return source if isinstance(source, str | bytes) else source.tobytes()


def _reason(error: StatusError) -> str:
    return str(error).partition(f"{error.status} : ")[2]


def _warn_of_fallback(refusal: StatusError) -> None:
    warn(f"graphweld is falling back to ONNX Runtime: {_reason(refusal)}")


class InferenceSession:
    """Runs a model, given as a path or as bytes. A .weld works too."""

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        source = _path_or_bytes(path_or_bytes)
        # Libraries read these three of ONNX Runtime's sessions.
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None
        self._sess_options = options = sess_options or SessionOptions()
        if not isinstance(options, SessionOptions):
            raise WrongTypeError(
                f"expected the stand-in's SessionOptions, but found {type(options)}"
            )
        self._real_keywords = kwargs
        self._may_fall_back = _real.folder() is not None
        if options._is_load_cancelled:
            raise ModelLoadCanceled.because("the session options' cancellation flag is set")
        self.set_providers(providers or options._providers)

        self._options = copy.copy(options)
        self._options.optimized_model_filepath = ""
        if options.optimized_model_filepath and self._may_fall_back:
            # Tools make a session only to have this file written, so compiling waits for a use.
            write_with_real(source, options, **kwargs)
            return
        self._engine = self._open()
        if options.optimized_model_filepath:
            write_copy(source, options)

    @property
    def _source(self) -> str | bytes:
        return self._model_path or self._model_bytes or b""

    @functools.cached_property
    def _engine(self) -> Engine:
        return self._open()

    def _open(self) -> Engine:
        try:
            return CompiledEngine(self._source, self._options)
        except StatusError as refusal:
            if not self._may_fall_back or isinstance(refusal, NoSuchFile):
                raise
            self._may_fall_back = False
            try:
                engine = RealEngine(self._source, self._options, **self._real_keywords)
            except graphweld.Error as error:
                raise type(error)(f"{error}\ngraphweld says: {_reason(refusal)}") from None
            _warn_of_fallback(refusal)
            return engine

    def _run(
        self,
        names: Sequence[str] | None,
        feeds: Mapping[str, object],
        options: RunOptions | None,
        out: Mapping[str, NDArray[Any]] | None,
    ) -> list[Any]:
        engine, may_fall_back = self._engine, self._may_fall_back
        try:
            return engine.run(names, feeds, options, out)
        except (Fail, InvalidGraph, NotImplemented) as refusal:
            if not may_fall_back or (options and options.terminate):
                raise
            if out:  # The fault may be in those arrays, which the binding then says.
                return self._run(names, feeds, options, None)
            # What is compiled for a run's feeds can be refused only then. The fault may as well
            # be the feeds', and opening a session is slow, so the real one gets a single try.
            try:
                real = RealEngine(self._source, self._options, **self._real_keywords)
                results = real.run(names, feeds, options, None)
            except graphweld.Error:
                self._may_fall_back = False
                raise refusal from None
            if self._engine is engine:
                self._engine, self._may_fall_back = real, False
                _warn_of_fallback(refusal)
            return results

    def __getstate__(self) -> dict[str, Any]:
        """The program holds the weights, so a pickle needs no second copy of them."""
        state = {"_engine": self._engine} | vars(self)
        return state | {"_model_bytes": None, "_may_fall_back": False}

    @property
    def program(self) -> graphweld.Program | None:
        """The program behind the session, or None if it fell back.

        Where each run's feeds give an axis, it is the last run's program, and None before that.
        """
        return self._engine.program

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The outputs that are named, or with None all of them, in new arrays."""
        return self._run(output_names, input_feed, run_options, None)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        results = self._run(output_names, input_dict_ort_values, run_options, None)
        return [OrtValue(result) for result in results]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread runs, and calls `callback(outputs, user_data, error message or "")`."""
        required = [x.name for x in self.get_inputs() if not x.type.startswith("optional")]
        require_inputs(input_feed, required)
        names, feeds = list(output_names or ()), dict(input_feed)

        def run_and_report() -> None:
            try:
                outputs, message = self._run(names, feeds, run_options, None), ""
            except Exception as error:
                outputs, message = [], str(error)
            try:
                callback(outputs, user_data, message)
            except Exception:  # The executor would keep it where nobody looks.
                sys.excepthook(*sys.exc_info())

        _background().submit(run_and_report)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session is not self:
            raise WrongValueError("this binding belongs to another session")
        iobinding._run(run_options)

    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: int | DTypeLike,
        device_type: str,
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type)

    def get_inputs(self) -> list[NodeArg]:
        return self._engine.inputs()

    def get_outputs(self) -> list[NodeArg]:
        return self._engine.outputs()

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have an initialiser. Feeding one compiles a second program."""
        return self._engine.overridable()

    def get_modelmeta(self) -> ModelMetadata:
        return self._engine.metadata()

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def end_profiling(self) -> str:
        """Writes the trace and gives its path, or "" if the session isn't profiling."""
        return self._engine.end_profiling()

    def get_profiling_start_time_ns(self) -> int:
        return self._engine.profiling_start_ns()

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        for provider in [providers] if isinstance(providers, str) else providers or []:
            name = provider if isinstance(provider, str) else provider[0]
            if name != CPU_PROVIDER:
                message = f"the provider '{name}' is skipped: graphweld has only '{CPU_PROVIDER}'"
                log_warning(message, self._sess_options.log_severity_level)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self.get_inputs()]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self.get_outputs()]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self.get_inputs()]

    def get_tuning_results(self) -> list[Any]:
        return []

    def set_tuning_results(self, results: object, *, error_on_invalid: bool = False) -> None:
        """Changes nothing, as the CPU's provider has no tuning."""

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """Changes nothing, as the CPU's provider has no such options."""

    def enable_fallback(self) -> None:
        """Changes nothing. It is about a second provider, and there is one."""

    def disable_fallback(self) -> None:
        """Changes nothing. It is about a second provider, and there is one."""
