"""Providers, devices and allocators, of which there is one each: the CPU's."""

import enum
from dataclasses import dataclass, field
from typing import Any, Self

from graphweld.onnxruntime._errors import MisuseError

CPU_PROVIDER = "CPUExecutionProvider"


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtHardwareDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_ARENA_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT


class OrtArenaCfg:
    """Takes any settings, as each program plans its own memory."""

    def __init__(self, *settings: Any) -> None: ...


@dataclass(frozen=True)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType = OrtHardwareDeviceType.CPU
    vendor: str = ""
    vendor_id: int = 0
    device_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OrtEpDevice:
    ep_name: str = CPU_PROVIDER
    ep_vendor: str = "graphweld"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)
    device: OrtHardwareDevice = field(default_factory=OrtHardwareDevice)


def require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise MisuseError(f"expected the device 'cpu', but found {device_type!r}")


class OrtDevice:
    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        require_cpu(ort_device_name)
        return cls()

    @staticmethod
    def cpu() -> int:
        return OrtHardwareDeviceType.CPU

    def device_type(self) -> int:
        return self.cpu()

    def device_id(self) -> int:
        return 0


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_ep_devices() -> list[OrtEpDevice]:
    return [OrtEpDevice()]


def get_device() -> str:
    return "CPU"
