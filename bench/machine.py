"""The machine's limits, against which results are read."""

import json
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version

from bench.process import ROOT, output_of


@dataclass(frozen=True)
class Machine:
    processor: str
    threads: int
    gflops: float
    bandwidth_gbs: float

    def describe(self) -> str:
        return (
            f"{self.processor}, threads: {self.threads}. FMA peak {self.gflops:.0f} GFLOP/s, "
            f"memory bandwidth {self.bandwidth_gbs:.0f} GB/s. "
            f"ONNX Runtime {version('onnxruntime')}, OpenVINO {version('openvino')}."
        )


def probe_machine(threads: int) -> Machine:
    limits = json.loads(output_of(ROOT / "build/bench/machine_probe", threads))
    name = re.search(r"^Model name:\s*(.*)", output_of("lscpu"), re.MULTILINE)
    return Machine(name[1] if name else platform.machine(), threads, **limits)
