"""The settings of the whole process, and warnings."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

from graphweld import _native

# The release of ONNX Runtime whose interface this is, which is what version checks ask about.
_VERSION = "1.32.0"
_WARNING_SEVERITY = 2


@dataclass
class _Settings:
    severity: int = _WARNING_SEVERITY
    seed: int | None = None
    shared_threads: int = 0


settings = _Settings()


def warn(message: str) -> None:
    """Points at the nearest caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def log_warning(message: str, severity: int) -> None:
    """Heeds a session's severity, or where that is negative the default one."""
    if (severity if severity >= 0 else settings.severity) <= _WARNING_SEVERITY:
        warn(message)


def set_default_logger_severity(severity: int) -> None:
    """3 (errors) and 4 (fatal errors) silence the sessions' warnings, but for a fallback's."""
    settings.severity = severity


def set_seed(seed: int) -> None:
    """Decides what the random operators of later sessions draw."""
    settings.seed = seed


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """The first is the thread count of sessions whose `use_per_session_threads` is false."""
    settings.shared_threads = intra_op_num_threads


def get_version_string() -> str:
    return _VERSION


def get_build_info() -> str:
    return f"graphweld {_native.version}, in place of ONNX Runtime {_VERSION}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def set_default_logger_verbosity(verbosity: int) -> None:
    """Changes nothing, as graphweld keeps no log."""


def set_default_logger_callback(callback: Callable[..., object] | None) -> None:
    """Changes nothing, as graphweld keeps no log."""


def enable_telemetry_events() -> None:
    """Changes nothing, as graphweld has no telemetry."""


def disable_telemetry_events() -> None:
    """Changes nothing, as graphweld has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Changes nothing, as sessions need none of those libraries."""


def create_and_register_allocator(memory_info: object, arena: object) -> None:
    """Changes nothing, as each program plans its own memory."""


def create_and_register_allocator_v2(
    provider: str, memory_info: object, provider_options: object, arena: object
) -> None:
    """Changes nothing, as each program plans its own memory."""
