"""graphweld and its peers behind one interface."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.errors import BenchError
from bench.models import Arrays, Model, load_arrays
from bench.process import ROOT, output_of

GRAPHWELD = ROOT / "build/bin/graphweld"
OURS = "graphweld"
ONNX_RUNTIME = "ONNX Runtime"
PEERS = (ONNX_RUNTIME, "OpenVINO")
OUR_DEFAULT = "graphweld's default"  # Of a reduced model, which otherwise gets `--compute model`.


class Worker:
    """An engine's process. It is stopped between its turns, because idle threads spin."""

    def __init__(self, name: str, process: subprocess.Popen[str], folder: Path) -> None:
        self.name, self._process, self._folder = name, process, folder
        self._answer()
        self.outputs = load_arrays(folder / "outputs.npz")

    def median_ms(self, iterations: int) -> float:
        self._process.send_signal(signal.SIGCONT)
        print(iterations, file=self._process.stdin, flush=True)
        return float(self._answer())

    def _answer(self) -> str:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            self._process.send_signal(signal.SIGSTOP)
            return str(line)
        log = (self._folder / "log").read_text().strip()
        raise BenchError(f"{self.name} ended with status {self._process.wait()}:\n{log}")


@dataclass(frozen=True)
class Engine:
    """One of the engines of worker.py, and the file that it runs."""

    name: str  # In reports.
    kind: str
    file: Path
    threads: int

    @contextmanager
    def start(self, inputs: Path) -> Iterator[Worker]:
        with tempfile.TemporaryDirectory() as name, (Path(name) / "log").open("w") as log:
            words = [self.kind, self.file, inputs, Path(name) / "outputs.npz", self.threads]
            command = [sys.executable, "-m", "bench.worker", *map(str, words)]
            pipe = subprocess.PIPE
            with subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=log, text=True, cwd=ROOT
            ) as process:
                try:
                    yield Worker(self.name, process, Path(name))
                finally:
                    process.kill()

    def run(self, inputs: Path) -> Arrays:
        with self.start(inputs) as worker:
            return worker.outputs


def graphweld(weld: Path, threads: int) -> Engine:
    return Engine(OURS, OURS, weld, threads)


def peer(name: str, model: Model, threads: int) -> Engine:
    return Engine(name, name, model.onnx, threads)


def peer_at_its_defaults(name: str, model: Model, threads: int) -> Engine:
    """It may round more than the model asks for."""
    return Engine(name, f"{name}'s default", model.as_usually_written, threads)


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


def compile_model(
    model: Model, weld: Path, options: Sequence[str] = (), limit_seconds: int = 0
) -> CompileCost:
    """A limit of 0 is none."""
    # GNU time starts the compiler, because a child of ours would inherit our own peak memory.
    report = weld.with_suffix(".time")
    measured = ["time", "--format=%e %M", "--output", report]
    # Unlike --no-cache, this also suits an older build that is timed beside ours.
    measured = ["env", "GRAPHWELD_CACHE_MB=0", *measured]
    measured += ["timeout", "--verbose", "--foreground", limit_seconds]
    output_of(*measured, GRAPHWELD, "compile", model.as_usually_written, "-o", weld, *options)
    os.sync()  # Writing a large file back would take a core from whatever is timed next.
    seconds, kibibytes = report.read_text().split()
    return CompileCost(float(seconds), int(kibibytes) * 1024)
