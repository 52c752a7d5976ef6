"""Times graphweld and its peers on one model, in turns, and checks what each computes."""

import json
import math
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.accuracy import model_error, tolerance_for
from bench.engines import (
    GRAPHWELD,
    INEXACT_PEER,
    OURS,
    PEERS,
    CompileCost,
    Engine,
    compile_model,
    fixed_shapes,
    graphweld,
    peer,
)
from bench.errors import BenchError
from bench.models import Model, load_arrays
from bench.process import output_of
from bench.ratios import FEWEST_FOR_INTERVAL, Ratio, speedup
from bench.report import attempt

FEWEST_ITERATIONS = 3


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

    def median_ms(self, engine: str) -> float:
        return statistics.median(self.rounds_ms[engine])

    def speedup(self, name: str) -> Ratio | None:
        is_timed = name in self.rounds_ms
        return speedup(self.rounds_ms[OURS], self.rounds_ms[name]) if is_timed else None

    def speedups(self) -> list[str]:
        return [str(self.speedup(name) or "") for name in PEERS]


def checked_error(engine: Engine, model: Model) -> float:
    """The error of the engine's outputs. The speed of a wrong answer is never reported."""
    error = model_error(model, engine.run(model.inputs), load_arrays(model.expected))
    if error > tolerance_for(model):
        raise BenchError(
            f"{engine.name}'s outputs are {error:.1e} from {model.expected}, "
            f"over the tolerance of {tolerance_for(model):.0e}"
        )
    return error


def take_turns(engines: Sequence[Engine], inputs: Path, method: Method) -> dict[str, list[float]]:
    """Each engine's median time in each round. The engine that goes first rotates."""
    slowest_ms = max(engine.median_ms(inputs, FEWEST_ITERATIONS) for engine in engines)
    iterations = max(FEWEST_ITERATIONS, math.ceil(1e3 * method.seconds / slowest_ms))
    rounds_ms: dict[str, list[float]] = {engine.name: [] for engine in engines}
    for round_number in range(method.rounds):
        first = round_number % len(engines)
        for engine in [*engines[first:], *engines[:first]]:
            rounds_ms[engine.name].append(engine.median_ms(inputs, iterations))
    return rounds_ms


def time_model(model: Model, method: Method) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        weld = Path(folder) / "model.weld"
        cost = compile_model(model, weld, fixed_shapes(model))
        ours = graphweld(weld, method.threads)
        error = checked_error(ours, model)
        names = [*PEERS, INEXACT_PEER] if model.precision == "int8" else PEERS
        peers = [peer(name, model, method.threads) for name in names]
        right = [
            each
            for each in peers
            if attempt(f"  {each.name}", partial(checked_error, each, model)) is not None
        ]
        plan = json.loads(output_of(GRAPHWELD, "explain", weld, "--json"))
        # Of a gathered table, a run reads only some rows.
        weight_bytes = min(plan["weight_bytes"], sum(each["bytes"] for each in plan["kernels"]))
        flops = sum(each["flops"] for each in plan["kernels"])
        rounds_ms = take_turns([ours, *right], model.inputs, method)
        return Timing(model, cost, error, flops, weight_bytes, rounds_ms)
