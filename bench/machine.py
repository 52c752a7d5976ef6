"""The machine's limits, against which results are read."""

import json
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version

from bench.process import ROOT, output_of

_VECTORS = {"avx512_vnni": "AVX-512 and VNNI", "avx512f": "AVX-512", "avx2": "AVX2"}


@dataclass(frozen=True)
class Machine:
    processor: str
    peers: str  # With their versions.
    threads: int
    gflops: float
    bandwidth_gbs: float

    def setup(self) -> str:
        """What two sets of results must share to be compared."""
        return f"The processor is {self.processor}, at {self.threads} threads, beside {self.peers}."

    def describe(self) -> str:
        return (
            f"{self.setup()}\nIts FMA peak is {self.gflops:.0f} GFLOP/s, "
            f"and its memory bandwidth is {self.bandwidth_gbs:.0f} GB/s."
        )


def _processor() -> str:
    """Virtual machines give one name to several generations, which their vectors tell apart."""
    report = output_of("lscpu")
    name = re.search(r"^Model name:\s*(.*)", report, re.MULTILINE)
    vectors = [title for flag, title in _VECTORS.items() if flag in report.split()]
    return " with ".join([name[1] if name else platform.machine(), *vectors[:1]])


def beside_onnxruntime(threads: int) -> str:
    """The setup of a comparison that needs neither OpenVINO nor the machine's limits."""
    return (
        f"The processor is {_processor()}, at {threads} thread{'s' * (threads > 1)}, "
        f"beside ONNX Runtime {version('onnxruntime')}."
    )


def probe_machine(threads: int) -> Machine:
    limits = json.loads(output_of(ROOT / "build/bench/machine_probe", threads))
    peers = f"ONNX Runtime {version('onnxruntime')} and OpenVINO {version('openvino')}"
    return Machine(_processor(), peers, threads, **limits)
