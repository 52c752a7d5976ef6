"""Stands in for ONNX Runtime: `import graphweld.onnxruntime as ort`.

A session compiles its model, or finds it in the compile cache. Settings that only tune ONNX
Runtime's own machinery are accepted and change nothing.

For code whose import can't be edited, there are `install()` and `python -m graphweld.onnxruntime`.
"""

from graphweld.onnxruntime import _real, capi
from graphweld.onnxruntime._binding import IOBinding
from graphweld.onnxruntime._description import ModelMetadata, NodeArg
from graphweld.onnxruntime._devices import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtDevice,
    OrtEpDevice,
    OrtExecutionProviderDevicePolicy,
    OrtHardwareDevice,
    OrtHardwareDeviceType,
    OrtMemoryInfo,
    OrtMemType,
    get_all_providers,
    get_available_providers,
    get_device,
    get_ep_devices,
)
from graphweld.onnxruntime._install import install
from graphweld.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from graphweld.onnxruntime._session import InferenceSession
from graphweld.onnxruntime._settings import (
    create_and_register_allocator,
    create_and_register_allocator_v2,
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    has_collective_ops,
    preload_dlls,
    print_debug_info,
    set_default_logger_callback,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from graphweld.onnxruntime._values import OrtValue, copy_tensors

__version__ = version = get_version_string()
package_name = "onnxruntime"
cuda_version = ""

__getattr__ = _real.lookup_in("")

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtEpDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "has_collective_ops",
    "install",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
