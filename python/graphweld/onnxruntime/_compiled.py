"""The engine that runs a session on graphweld."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import graphweld
from graphweld import _native
from graphweld._options import source_of
from graphweld.onnxruntime._description import Description, ModelMetadata, NodeArg
from graphweld.onnxruntime._elements import dtype_of
from graphweld.onnxruntime._errors import (
    Fail,
    InvalidArgument,
    NoSuchFile,
    NotImplemented,
    from_graphweld,
)
from graphweld.onnxruntime._feeds import checked_feeds, require_inputs
from graphweld.onnxruntime._options import RunOptions, SessionOptions
from graphweld.onnxruntime._profile import Profile
from graphweld.onnxruntime._programs import Programs
from graphweld.onnxruntime._settings import settings

_Outputs = dict[str, NDArray[Any]]


def _replacements(model: Description, options: SessionOptions) -> dict[str, NDArray[Any]]:
    if options._files_in_memory and model.has_external_data:
        raise NotImplemented.because("external data must be in files, or in add_initializer")
    if unknown := sorted(options._external_initialisers.keys() - model.initialisers.keys()):
        raise Fail.because(f"the model has no initialiser named {unknown[0]!r}")
    given = options._initialisers | options._external_initialisers
    values = {name: array for name, array in given.items() if name in model.initialisers}
    for name, array in values.items():
        dtype, shape = (
            dtype_of(model.initialisers[name].element_type),
            model.initialisers[name].shape,
        )
        if (array.dtype, array.shape) != (dtype, shape):
            raise InvalidArgument.because(
                f"initialiser '{name}': expected {dtype}{list(shape or ())}, "
                f"but found {array.dtype}{list(array.shape)}"
            )
    return values


def _stop_if_asked(options: RunOptions | None) -> None:
    if options and options.terminate:
        raise Fail.because("the run stopped, as its options' terminate flag is set") from None


class CompiledEngine:
    def __init__(self, source: str | bytes, options: SessionOptions) -> None:
        if isinstance(source, str) and not Path(source).exists():
            raise NoSuchFile.because(f"{source}: No such file or directory")
        profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self._programs: Programs | None = None
        try:
            self._usual, self._model = self._open(source, options)
        except graphweld.Error as error:
            raise from_graphweld(error) from None
        self._output_names = [port.name for port in self._model.outputs]
        self._profile = profile
        self._profiling_start_ns = profile.start_ns if profile else 0
        if profile:
            profile.start(self)

    def _open(
        self, source: str | bytes, options: SessionOptions
    ) -> tuple[graphweld.Program | None, Description]:
        keywords: dict[str, Any] = {"threads": options._threads}
        if settings.seed is not None:
            keywords["random_seed"] = settings.seed % 2**64
        if _native.is_weld(source_of(source)):
            program = graphweld.load(source, **keywords)
            return program, Description.of(program)
        keywords["flush_subnormals"] = options._flushes_subnormals
        if model := Description.read(source, options):
            keywords |= {"dims": model.dims, "values": _replacements(model, options)}
            self._programs = Programs(source, model, keywords)
            usual = self._programs.usual
            return usual, model.completed_by(usual) if usual else model
        program = graphweld.compile(source, dims=options._sizes, **keywords)
        return program, Description.of(program)

    @property
    def program(self) -> graphweld.Program | None:
        return self._usual or (self._programs.latest() if self._programs else None)

    def inputs(self) -> list[NodeArg]:
        return [port.node_arg() for port in self._model.inputs.values()]

    def outputs(self) -> list[NodeArg]:
        return [port.node_arg() for port in self._model.outputs]

    def overridable(self) -> list[NodeArg]:
        return [port.node_arg() for port in self._model.overridable.values()]

    def metadata(self) -> ModelMetadata:
        return self._model.metadata

    def end_profiling(self) -> str:
        profile, self._profile = self._profile, None
        return profile.write() if profile else ""

    def profiling_start_ns(self) -> int:
        return self._profiling_start_ns

    def run(
        self,
        names: Sequence[str] | None,
        feeds: Mapping[str, object],
        options: RunOptions | None,
        out: Mapping[str, NDArray[Any]] | None,
    ) -> list[Any]:
        if options is None and self._profile is None:
            outputs = self._run(feeds, out, None)
        else:
            outputs = self._watched(partial(self._run, feeds, out, options), options)
        try:
            return [outputs[name] for name in names or self._output_names]
        except KeyError as error:
            known = ", ".join(map(repr, outputs))
            message = f"the model has no output named {error}. Its outputs are: {known}"
            raise InvalidArgument.because(message) from None

    def run_in_place(
        self,
        pairs: Mapping[str, str],
        feeds: Mapping[str, Any],
        options: RunOptions | None,
        out: Mapping[str, NDArray[Any]],
    ) -> _Outputs | None:
        program = self._programs.updating(pairs) if self._programs else None
        if program is None:
            return None
        runnable = program._runnable
        others = {name: value for name, value in feeds.items() if name not in pairs}
        try:
            stream = runnable.stream()
            for name in pairs:
                stream.lend(name, feeds[name])
            return self._watched(partial(runnable.run, others, out, stream), options)
        except graphweld.Error:
            return None

    def _watched(self, run: Callable[[], _Outputs], options: RunOptions | None) -> _Outputs:
        _stop_if_asked(options)
        watch = partial(_native.watch, run, options._stop if options else None)
        profile = self._profile
        return profile.record(watch) if profile else watch(None)

    # Checking feeds in Python costs more than a small model's run, so the program tries them first.
    def _run(
        self,
        feeds: Mapping[str, object],
        out: Mapping[str, object] | None,
        options: RunOptions | None,
    ) -> _Outputs:
        failure = None
        if self._usual:
            try:
                return self._usual.run(feeds, out)
            except graphweld.Error as error:
                _stop_if_asked(options)
                failure = error
        require_inputs(feeds, list(self._model.inputs))
        arrays = checked_feeds(feeds, self._model)
        try:
            program, inputs = (
                self._programs.suiting(arrays) if self._programs else (self._usual, arrays)
            )
            is_unchanged = all(name in inputs and inputs[name] is feeds[name] for name in feeds)
            if failure and program is self._usual and is_unchanged:
                raise failure
            assert program
            return program.run(inputs, out)
        except graphweld.Error as error:
            _stop_if_asked(options)
            raise from_graphweld(error) from None
