"""Takes a decoder's steps on one engine, in a process of its own.

It fills a cache for each step from a seeded text, saves the steps' logits and prints a line. Then
it answers each name of a step that it reads with that step's time, in milliseconds.
"""

import argparse
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from bench.decoders.engines import ENGINES, STEPS
from bench.decoders.files import Files
from bench.decoders.llama import Architecture
from bench.engines import Worker
from bench.models import save_arrays
from bench.process import ROOT

TURN_SECONDS = 0.25


class DecoderWorker(Worker):
    def step_ms(self, step: str) -> float:
        self._process.send_signal(signal.SIGCONT)
        print(step, file=self._process.stdin, flush=True)
        return float(self._answer())


@contextmanager
def start(engine: str, layers: int, threads: int, steps: Sequence[str]) -> Iterator[DecoderWorker]:
    with tempfile.TemporaryDirectory() as name, (Path(name) / "log").open("w") as log:
        words = [engine, layers, threads, Path(name) / "outputs.npz", *steps]
        command = [sys.executable, "-m", "bench.decoders.worker", *map(str, words)]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=log, text=True, cwd=ROOT
        ) as process:
            try:
                yield DecoderWorker(engine, process, Path(name))
            finally:
                process.kill()


def _turn_ms(run: Callable[[], object]) -> float:
    """The first run wakes the engine's threads, and counts only if it outlasts the turn."""
    samples: list[float] = []
    while sum(samples) < TURN_SECONDS:
        begun = time.perf_counter()
        run()
        samples.append(time.perf_counter() - begun)
    return 1e3 * statistics.median(samples[1:] or samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("layers", type=int)
    parser.add_argument("threads", type=int)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("steps", nargs="+", choices=STEPS)
    options = parser.parse_args()

    files = Files(Architecture(layers=options.layers))
    runs = {}
    for name in options.steps:
        step = STEPS[name]
        decode = ENGINES[options.engine](files, step, options.threads)
        text = np.random.default_rng(0).integers(
            0, files.sizes.vocabulary, (step.batch, step.length)
        )
        if step.cached:
            decode(text[:, : step.cached].copy(), 0)
        runs[name] = partial(decode, text[:, step.cached :].copy(), step.cached)
        runs[name]()  # So that the logits which are checked follow a rewind, as the timed ones do.
    save_arrays(options.outputs, {name: run() for name, run in runs.items()})
    print("ready", flush=True)
    for line in sys.stdin:
        print(_turn_ms(runs[line.strip()]), flush=True)


if __name__ == "__main__":
    main()
