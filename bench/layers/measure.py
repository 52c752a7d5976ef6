"""Compiles one layer, checks it, and times it beside ONNX Runtime."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from bench.engines import ONNX_RUNTIME, OURS, Engine
from bench.errors import BenchError
from bench.layers.draw import Layer
from bench.models import Model, save_arrays
from bench.worker import Run, load_as_published, median_ms

Timer = Callable[[int], float]  # The median of so many runs, in milliseconds.

TURN_MS = 2
ROUNDS = 7
ROUNDS_IF_SLOW = 3
HOPELESS_MS = 500  # A layer this slow needs no precise time.


def save(layer: Layer, folder: Path) -> Model:
    files = Model(folder)
    folder.mkdir(parents=True, exist_ok=True)
    files.onnx.write_bytes(layer.model)
    save_arrays(files.inputs, layer.inputs)
    save_arrays(files.expected, layer.expected)
    return files


def take_short_turns(timers: Mapping[str, Timer]) -> dict[str, list[float]]:
    """Each engine's time in each round. The engine that goes first alternates."""
    first_ms = {name: timer(1) for name, timer in timers.items()}
    slowest = max(first_ms.values())
    if slowest > HOPELESS_MS:
        return {name: [ms] for name, ms in first_ms.items()}
    rounds_ms: dict[str, list[float]] = {name: [] for name in timers}
    for number in range(ROUNDS if slowest < TURN_MS else ROUNDS_IF_SLOW):
        for name in reversed(rounds_ms) if number % 2 else rounds_ms:
            rounds_ms[name].append(timers[name](math.ceil(TURN_MS / first_ms[name])))
    return rounds_ms


@contextmanager
def _timers(layer: Layer, program: Any, threads: int) -> Iterator[dict[str, Timer]]:
    if threads == 1:
        theirs = load_as_published(layer.model, layer.inputs, threads, exact=False)
        runs: dict[str, Run] = {OURS: partial(program.run, layer.inputs), ONNX_RUNTIME: theirs}
        yield {name: partial(median_ms, run) for name, run in runs.items()}
        return
    # Idle threads spin, so each engine needs a process that can be stopped.
    with tempfile.TemporaryDirectory() as folder:
        files, weld = save(layer, Path(folder)), Path(folder) / "model.weld"
        program.save(weld)
        ours = Engine(OURS, "graphweld with new outputs", weld, threads)
        peer = Engine(ONNX_RUNTIME, "ONNX Runtime's default as published", files.onnx, threads)
        with ours.start(files.inputs) as first, peer.start(files.inputs) as second:
            yield {worker.name: worker.median_ms for worker in (first, second)}


def measure(layer: Layer, threads: int) -> tuple[float, dict[str, list[float]]]:
    """The seconds that compiling takes, and each engine's time in each round."""
    import graphweld

    try:
        start = time.perf_counter()
        program = graphweld.compile(layer.model, cache=False, threads=threads)
        seconds = time.perf_counter() - start
        fault = layer.fault(program.run(layer.inputs))
    except (graphweld.Error, MemoryError) as error:
        raise BenchError(f"failed: {error}") from None
    if fault:
        raise BenchError(f"wrong: {fault}")
    with _timers(layer, program, threads) as timers:
        return seconds, take_short_turns(timers)
