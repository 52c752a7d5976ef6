"""Times graphweld and its peers on one model, in turns, and checks what each computes."""

import json
import math
import statistics
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bench.accuracy import INT8_DRIFT, first_drift, model_error, tolerance_for
from bench.engines import (
    GRAPHWELD,
    OUR_DEFAULT,
    OURS,
    PEERS,
    CompileCost,
    Engine,
    Worker,
    compile_model,
    fixed_shapes,
    graphweld,
    peer,
    peer_at_its_defaults,
)
from bench.errors import BenchError
from bench.models import Model, load_arrays
from bench.process import output_of
from bench.ratios import FEWEST_FOR_INTERVAL, Ratio, speedup
from bench.report import attempt
from bench.worker import Run, load_graphweld

MOST_ALTERNATIONS = 400


def positive_integer(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


@dataclass(frozen=True)
class Method:
    threads: int
    rounds: int
    seconds: float  # Of one engine's turn.

    def describe(self) -> str:
        spread = "95% interval" if self.rounds >= FEWEST_FOR_INTERVAL else "range"
        return (
            f"Rounds: {self.rounds}. A speed-up is the median of the rounds' ratios, "
            f"with its {spread}; above 1, graphweld is faster."
        )


@dataclass(frozen=True)
class Timing:
    model: Model
    compile_cost: CompileCost
    our_error: float
    flops: int
    weight_bytes: int
    rounds_ms: dict[str, list[float]]  # For each engine that gave the right outputs.
    drifts: dict[str, float] = field(default_factory=dict)  # Of a reduced model's engines.

    def median_ms(self, engine: str) -> float:
        return statistics.median(self.rounds_ms[engine])

    def speedup(self, name: str) -> Ratio | None:
        is_timed = name in self.rounds_ms
        return speedup(self.rounds_ms[OURS], self.rounds_ms[name]) if is_timed else None

    def speedups(self) -> list[str]:
        return [str(self.speedup(name) or "") for name in PEERS]


def checked_error(worker: Worker, model: Model) -> float:
    """The error of the engine's outputs. The speed of a wrong answer is never reported."""
    error = model_error(model, worker.outputs, load_arrays(model.expected))
    if error > tolerance_for(model):
        raise BenchError(
            f"{worker.name}'s outputs are {error:.1e} from {model.expected}, "
            f"over the tolerance of {tolerance_for(model):.0e}"
        )
    return error


def checked_drift(worker: Worker, model: Model) -> float:
    """The same for an engine that may round its operands as far as to bytes."""
    found = first_drift(worker.outputs, load_arrays(model.expected))
    if not found <= INT8_DRIFT:
        raise BenchError(f"{worker.name}'s outputs drift {found:.1e} from {model.expected}")
    return found


def take_turns(workers: Sequence[Worker], method: Method) -> dict[str, list[float]]:
    """Each engine's median time in each round. The engine that goes first rotates."""
    slowest_ms = max(worker.median_ms(1) for worker in workers)
    iterations = math.ceil(1e3 * method.seconds / slowest_ms)
    rounds_ms: dict[str, list[float]] = {worker.name: [] for worker in workers}
    for round_number in range(method.rounds):
        first = round_number % len(workers)
        for worker in [*workers[first:], *workers[:first]]:
            rounds_ms[worker.name].append(worker.median_ms(iterations))
    return rounds_ms


def alternate(sides: Mapping[str, tuple[Path, Path]], method: Method) -> dict[str, list[float]]:
    """The time of each run of some .weld files, each on its inputs, taking turns run by run.

    They share one process and so its workers, which lets a drift of the machine hit all alike.
    """
    runs = {
        name: load_graphweld(weld, load_arrays(inputs), method.threads)
        for name, (weld, inputs) in sides.items()
    }
    return alternate_runs(runs, method)


def alternate_runs(runs: Mapping[str, Run], method: Method) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in runs}
    deadline = time.monotonic() + method.rounds * method.seconds
    for number in range(MOST_ALTERNATIONS):
        if number >= method.rounds and time.monotonic() > deadline:
            break
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            times[name].append(1e3 * (time.perf_counter() - start))
    return times


def time_model(model: Model, method: Method) -> Timing:
    """A model that comes in lower precision is timed as each engine's users run it."""
    is_reduced = model.precision != "fp32"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        drifts: dict[str, float] = {}

        def start(engine: Engine, may_round: bool) -> Worker:
            worker = stack.enter_context(engine.start(model.inputs))
            if not may_round:
                checked_error(worker, model)
            if is_reduced:
                drifts[worker.name] = checked_drift(worker, model)
            return worker

        weld = folder / "model.weld"
        cost = compile_model(
            model, weld, [*fixed_shapes(model), *(["--compute=model"] if is_reduced else [])]
        )
        ours = [start(graphweld(weld, method.threads), may_round=model.precision == "int4")]
        if is_reduced:
            default = Engine(OUR_DEFAULT, OURS, folder / "default.weld", method.threads)
            compile_model(model, default.file, fixed_shapes(model))
            ours.append(start(default, may_round=False))
        error = checked_error(ours[-1], model)

        make_peer = peer_at_its_defaults if is_reduced else peer
        peers = [
            attempt(f"  {name}", partial(start, make_peer(name, model, method.threads), is_reduced))
            for name in PEERS
        ]
        rounds_ms = take_turns([*ours, *filter(None, peers)], method)
        plan = json.loads(output_of(GRAPHWELD, "explain", weld, "--json"))
    # Of a gathered table, a run reads only some rows.
    read = min(plan["weight_bytes"], sum(each["bytes"] for each in plan["kernels"]))
    flops = sum(each["flops"] for each in plan["kernels"])
    return Timing(model, cost, error, flops, read, rounds_ms, drifts)
