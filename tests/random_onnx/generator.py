"""Draws a model, with the inputs of several runs."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from tests.random_onnx import oracle, steps_control  # noqa: F401 (it registers every step)
from tests.random_onnx.builder import Builder
from tests.random_onnx.declarations import Declarations
from tests.random_onnx.values import MisfitError

RUNS = 3
FEWEST_NODES, MOST_NODES = 20, 100


@dataclass
class Case:
    """A model, and for each run the array of every input and of each tensor of the main graph."""

    model: onnx.ModelProto
    runs: list

    def feeds(self):
        return [{port.name: run[port.name] for port in self.model.graph.input} for run in self.runs]

    def expected(self):
        names = [port.name for port in self.model.graph.output]
        outputs = oracle.run_model(self.model, self.feeds())
        return [dict(zip(names, arrays, strict=True)) for arrays in outputs]

    def save(self, folder: Path):
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(self.model, folder / "model.onnx")
        for run, (feeds, outputs) in enumerate(zip(self.feeds(), self.expected(), strict=True)):
            np.savez(folder / f"inputs{run}.npz", **feeds)
            np.savez(folder / f"expected{run}.npz", **outputs)


def _dynamic_size(b):
    factor = b.choose(1, 1, 1, 2)
    size = np.array([factor * b.choose(2, 3, 4, 5, 6, 7, 9) for _ in b.runs])
    if b.chance(0.15):  # Longer than a vector.
        size[b.choose(*b.runs)] = factor * b.choose(16, 17, 19, 33)
    if b.chance(0.4):
        size[b.choose(*b.runs)] = 1
    return size


def _first_inputs(b):
    sizes = [_dynamic_size(b) for _ in range(4)]
    if b.chance(0.15):
        sizes[0][b.choose(*b.runs)] = 0
    for _ in range(b.between(1, 3)):
        rank = b.choose(1, 2, 2, 3, 3, 3, 4, 4, 4)
        while True:
            shape = [
                b.choose(1, 2, 3, 4, 6, 8)
                if b.chance(0.7 if axis == 1 else 0.25)
                else b.choose(*sizes)
                for axis in range(rank)
            ]
            with contextlib.suppress(MisfitError):
                b.pool.append(b.input(shape))
                break


def _graph(b):
    declare = Declarations(b)
    read = {name for node in b.nodes for name in oracle.names_read(node)}
    made = [value for value in b.pool if value not in b.inputs]
    inputs = [declare.input(value) for value in b.inputs]
    outputs = [declare.output(value) for value in made if value.name not in read]
    inner = [value for value in made if value.name in read]
    declared_share, value_info = b.choose(0, 0, 0.3, 1), []
    for value in inner:
        if b.chance(0.05):
            outputs.append(declare.inner(value))
        elif b.chance(declared_share):
            value_info.append(declare.inner(value))
    return helper.make_graph(b.nodes, "random", inputs, outputs, b.initialisers, None, value_info)


def draw(seed, attempt=0):
    """A case. If ONNX Runtime refuses it as a whole, raises RefusedError: try the next attempt."""
    b = Builder(f"{seed}/{attempt}", RUNS)
    _first_inputs(b)
    wanted = b.between(FEWEST_NODES, MOST_NODES)
    while len(b.operators) < wanted:
        with contextlib.suppress(MisfitError):
            b.grow(most_nodes=min(wanted + 10, MOST_NODES))
    values = b.inputs + [b.values[name] for node in b.nodes for name in node.output]
    tensors = [value for value in values if not isinstance(value.arrays[0], list)]
    runs = [{value.name: value.arrays[run] for value in tensors} for run in b.runs]
    case = Case(oracle.model_of(_graph(b), b.opset), runs)
    for run, outputs in zip(runs, case.expected(), strict=True):
        if any(oracle.difference(array, run[name]) for name, array in outputs.items()):
            raise oracle.RefusedError("the whole model gives other outputs than its nodes did")
    return case
