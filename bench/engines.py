"""graphweld and its peers behind one interface. Every call is a new process."""

import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.models import Arrays, Model, load_arrays
from bench.process import ROOT, output_of

GRAPHWELD = ROOT / "build/bin/graphweld"
OURS = "graphweld"
ONNX_RUNTIME = "ONNX Runtime"
PEERS = (ONNX_RUNTIME, "OpenVINO")
INEXACT_PEER = "ONNX Runtime's default"  # Its int8 sums may saturate.


@dataclass(frozen=True)
class Engine:
    """A program with `run` and `perf` commands, and the file that it runs."""

    name: str
    program: Sequence[object]
    file: Path
    threads: int

    def run(self, inputs: Path) -> Arrays:
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder) / "outputs.npz"
            self._call("run", inputs, "-o", outputs)
            return load_arrays(outputs)

    def median_ms(self, inputs: Path, iterations: int) -> float:
        report = self._call("perf", inputs, "-n", iterations, "--json")
        return float(json.loads(report)["median_ms"])

    def _call(self, command: str, inputs: Path, *options: object) -> str:
        arguments = [self.file, "--inputs", inputs, "--threads", self.threads, *options]
        return output_of(*self.program, command, *arguments)


def graphweld(weld: Path, threads: int) -> Engine:
    return Engine(OURS, [GRAPHWELD], weld, threads)


def peer(name: str, model: Model, threads: int) -> Engine:
    return Engine(name, [sys.executable, "-m", "bench.peer_worker", name], model.onnx, threads)


@dataclass(frozen=True)
class CompileCost:
    seconds: float
    peak_bytes: int


def fixed_shapes(model: Model) -> list[str]:
    """Options that fix every size to that of the model's inputs."""
    options = []
    for name, array in load_arrays(model.inputs).items():
        options += ["--shape", f"{name}={','.join(map(str, array.shape))}"]
    return options


def compile_model(model: Model, weld: Path, options: Sequence[str] = ()) -> CompileCost:
    # GNU time starts the compiler, because a child of ours would inherit our own peak memory.
    report = weld.with_suffix(".time")
    measured = ["time", "--format=%e %M", "--output", report]
    output_of(*measured, GRAPHWELD, "compile", model.source, "-o", weld, *options)
    seconds, kibibytes = report.read_text().split()
    return CompileCost(float(seconds), int(kibibytes) * 1024)
