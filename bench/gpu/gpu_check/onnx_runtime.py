"""Runs a network in ONNX Runtime, with its data on the device."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

from .networks import Network
from .onnx_file import write_onnx

_PROVIDERS = {"cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}


def has_provider(device: str) -> bool:
    return _PROVIDERS[device] in onnxruntime.get_available_providers()


def describe(device: str) -> str:
    return f"ONNX Runtime {onnxruntime.__version__} with its {_PROVIDERS[device]}"


def _operators_on_cpu(session: onnxruntime.InferenceSession, network: Network) -> list[str]:
    """Only a profile tells which nodes a provider has declined. This ends the profiling."""
    session.run(None, network.inputs)
    events = [x.get("args", {}) for x in json.loads(Path(session.end_profiling()).read_text())]
    return sorted({x["op_name"] for x in events if x.get("provider") == _PROVIDERS["cpu"]})


def load(network: Network, device: str, number: int) -> tuple[Callable[[], object], list[str]]:
    """What runs it once and waits for the device, and the operators that the CPU runs."""
    provider = _PROVIDERS[device], {"device_id": number} if device == "cuda" else {}
    if device == "cuda" and hasattr(onnxruntime, "preload_dlls"):
        onnxruntime.preload_dlls()
    with tempfile.TemporaryDirectory() as folder:
        path = write_onnx(network, Path(folder))
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        session = onnxruntime.InferenceSession(path, options, providers=[provider])
        on_cpu = _operators_on_cpu(session, network)
    if session.get_providers()[0] != provider[0]:
        raise RuntimeError(f"the {provider[0]} didn't start")
    binding = session.io_binding()
    for name, array in network.inputs.items():
        value = onnxruntime.OrtValue.ortvalue_from_numpy(array, device, number)
        binding.bind_ortvalue_input(name, value)
    for output in session.get_outputs():
        binding.bind_output(output.name, device, number)

    def run() -> None:
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()

    return run, on_cpu
