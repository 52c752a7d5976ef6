"""Makes the layer that a seed and a number stand for, or a named case."""

import itertools
import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from bench.accuracy import FP16_TOLERANCE, FP32_TOLERANCE, array_error
from bench.errors import BenchError
from bench.layers.cases import CASES
from bench.layers.families import FAMILIES, Build
from bench.layers.net import Array, Net, Outputs, UnfitError
from bench.models import Arrays
from bench.worker import load_as_published

DECK = [name for name, (count, _) in FAMILIES.items() for _ in range(count)]
DYNAMIC_SHARE = 1 / 3
MOST_REFUSALS = 20


@dataclass(frozen=True)
class Layer:
    description: str
    model: bytes
    inputs: Arrays
    expected: Arrays  # ONNX Runtime's outputs.
    steps_allowed: int
    refusals: int  # Of earlier draws, by ONNX Runtime.

    def fault(self, outputs: Arrays) -> str:
        """What is wrong with these outputs, if anything."""
        if outputs.keys() != self.expected.keys():
            return f"the outputs are named {', '.join(outputs)}"
        for name, want in self.expected.items():
            if fault := _fault(outputs[name], want, self.steps_allowed):
                return f"output {name} {fault}"
        return ""


def _fault(got: Array, want: Array, steps_allowed: int) -> str:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    if np.issubdtype(want.dtype, np.floating):
        tolerance = FP16_TOLERANCE if want.dtype == np.float16 else FP32_TOLERANCE
        error = array_error(got, want)
        return f"has an error of {error:.1e}" if error > tolerance else ""
    steps = np.abs(got.astype(np.int64) - want.astype(np.int64)).max(initial=0)
    return f"is off by {steps}" if steps > steps_allowed else ""


def _finish(net: Net, outputs: Outputs, refusals: int) -> Layer:
    model = net.model(outputs)
    try:
        expected = load_as_published(model, net.inputs, threads=1, exact=False)()
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        raise BenchError(f"ONNX Runtime refuses {net.describe()}: {error}") from None
    # ONNX Runtime's transform of an awkward length is further off than the tolerance.
    proto = onnx.load_from_string(model)
    if any(node.op_type == "DFT" for node in proto.graph.node):
        exact = ReferenceEvaluator(proto).run(None, net.inputs)
        expected = dict(zip(expected, map(np.asarray, exact), strict=True))
    return Layer(net.describe(), model, net.inputs, expected, net.steps_allowed, refusals)


def family_of(seed: int, number: int) -> str:
    """Families are dealt from shuffled decks, so that every run has the same mixture."""
    deck, place = divmod(number, len(DECK))
    return random.Random(f"{seed} {deck}").sample(DECK, len(DECK))[place]


def draw_from(build: Build, seed: str) -> Layer:
    is_dynamic = random.Random(seed).random() < DYNAMIC_SHARE
    attempts, refusals = itertools.count(), 0
    while True:
        net = Net(f"{seed} {next(attempts)}", is_dynamic)
        try:
            return _finish(net, build(net), refusals)
        except UnfitError:
            continue
        except BenchError:
            refusals += 1
            if refusals == MOST_REFUSALS:
                raise


def draw(seed: int, number: int) -> Layer:
    _, build = FAMILIES[family_of(seed, number)]
    return draw_from(build, f"{seed} layer {number}")


def named_case(name: str) -> Layer:
    net = Net(name)
    return _finish(net, CASES[name](net), refusals=0)
