"""The options of a session and of a run."""

import enum
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from graphweld._options import FilePath
from graphweld.onnxruntime._errors import Fail, MisuseError
from graphweld.onnxruntime._settings import settings
from graphweld.onnxruntime._values import OrtValue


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


class ExecutionOrder(enum.IntEnum):
    """The compiler chooses the order."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _entry(entries: Mapping[str, str], key: str, owner: str) -> str:
    if key not in entries:
        raise MisuseError(f"the {owner} options have no entry named '{key}'")
    return entries[key]


@dataclass(slots=True)
class SessionOptions:
    """Threads, the log severity, profiling, fixed sizes and initialisers take effect.

    A session that falls back hands all of them to the real ONNX Runtime.
    """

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
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    use_per_session_threads: bool = True
    _sizes: dict[str, int] = field(default_factory=dict, init=False)
    _denoted_sizes: dict[str, int] = field(default_factory=dict, init=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _initialisers: dict[str, NDArray[Any]] = field(default_factory=dict, init=False)
    _external_initialisers: dict[str, NDArray[Any]] = field(default_factory=dict, init=False)
    _files_in_memory: list[tuple[Any, ...]] = field(default_factory=list, init=False)
    _libraries: list[str] = field(default_factory=list, init=False)
    _providers: list[str] = field(default_factory=list, init=False)
    _is_load_cancelled: bool = field(default=False, init=False)

    @property
    def _threads(self) -> int:
        own = self.use_per_session_threads
        return max(self.intra_op_num_threads if own else settings.shared_threads, 0)

    @property
    def _flushes_subnormals(self) -> bool:
        return self._entries.get("session.set_denormal_as_zero") == "1"

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Fixes a size, which specialises the code. A name that the model lacks is ignored."""
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Fixes the inputs' axes that have the denotation, such as "DATA_BATCH"."""
        self._denoted_sizes[denotation.lower()] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key, "session")

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces the model's initialiser of that name, if it has one."""
        self._initialisers[name] = value.numpy()

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        """Replaces initialisers, whose external data then isn't read."""
        for name, value in zip(names, values, strict=True):
            self._external_initialisers[name] = value.numpy()

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[object], lengths: Sequence[int]
    ) -> None:
        """Only a session that falls back can use them."""
        self._files_in_memory.append((names, buffers, lengths))

    def register_custom_ops_library(self, path: FilePath) -> None:
        """Only a session that falls back loads the library."""
        path = os.fsdecode(path)
        if os.sep in path and not Path(path).exists():
            raise Fail.because(f"{path}: there is no such library")
        self._libraries.append(path)

    def set_load_cancellation_flag(self, value: bool) -> None:
        """Refuses the sessions that are made while it is set."""
        self._is_load_cancelled = value

    def add_provider(self, name: str, options: Mapping[str, str]) -> None:
        self._providers.append(name)

    def add_provider_for_devices(self, devices: Iterable[Any], options: Mapping[str, str]) -> None:
        self._providers += [device.ep_name for device in devices]

    def has_providers(self) -> bool:
        return bool(self._providers)

    def set_provider_selection_policy(self, policy: object) -> None:
        """Changes nothing, as there is one provider."""

    def set_provider_selection_policy_delegate(self, delegate: object) -> None:
        """Changes nothing, as there is one provider."""


@dataclass(slots=True)
class RunOptions:
    """Only `terminate` takes effect, as a run logs nothing."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    # Runs read this byte without the GIL.
    _stop: bytearray = field(default_factory=lambda: bytearray(1), init=False)
    # The real ONNX Runtime's options for its runs in progress.
    _twins: list[Any] = field(default_factory=list, init=False)

    @property
    def terminate(self) -> bool:
        """While it is true, runs with these options stop before their next kernel."""
        return bool(self._stop[0])

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop[0] = bool(value)
        for twin in tuple(self._twins):
            twin.terminate = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key, "run")
