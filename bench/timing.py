"""Times graphweld and its peers on one model, in turns, and checks what each computes."""

import math
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.accuracy import FP32_TOLERANCE, worst_error
from bench.engines import (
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
from bench.ratios import FEWEST_FOR_INTERVAL, speedup

FEWEST_ITERATIONS = 5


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
    rounds_ms: dict[str, list[float]]  # For each engine.

    def median_ms(self, engine: str) -> float:
        return statistics.median(self.rounds_ms[engine])

    def speedups(self) -> list[str]:
        return [str(speedup(self.rounds_ms[OURS], self.rounds_ms[name])) for name in PEERS]


def checked_error(engine: Engine, model: Model) -> float:
    """The error of the engine's outputs. The speed of a wrong answer is never reported."""
    error = worst_error(engine.run(model.inputs), load_arrays(model.expected))
    if error > FP32_TOLERANCE:
        raise BenchError(
            f"{engine.name}'s outputs are {error:.1e} from {model.expected}, "
            f"over the tolerance of {FP32_TOLERANCE:.0e}"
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
        engines = [graphweld(weld, method.threads)]
        engines += [peer(name, model, method.threads) for name in PEERS]
        errors = {engine.name: checked_error(engine, model) for engine in engines}
        return Timing(model, cost, errors[OURS], take_turns(engines, model.inputs, method))
