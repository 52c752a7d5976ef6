"""A graph under construction. Each node is run as it is added, so every value is known."""

import copy
import itertools
import random

import numpy as np
from onnx import helper, numpy_helper

from tests.random_onnx import oracle
from tests.random_onnx.values import MisfitError, Value, is_exact, jitter, need, need_tame, shake

STEPS = {}


def step(weight, kinds="f"):
    """Registers a function from a builder and a value of one of `kinds` to one or more values."""

    def register(function):
        STEPS[function] = (weight, kinds)
        return function

    return register


def ints(*values):
    return np.array(values, np.int64)


class Builder:
    """One scope of a graph. Operators are methods, which take values, constants or None.

    A size is an array, with an entry for each of the runs that reach the scope.
    """

    def __init__(self, seed, run_count):
        self.random = random.Random(seed)
        self.noise = np.random.default_rng(self.random.getrandbits(64))
        self.opset = self.choose(11, 13, 14, 17, 17, 18, 20, 21)
        self.all_runs = self.runs = list(range(run_count))
        # Each graph lacks some steps, which makes room for unusual runs of the others.
        self.steps = [function for function in STEPS if self.chance(0.7)]
        self.fed_weights = self.choose(0, 0, 0, 0.2)
        self.numbers = itertools.count()
        self.values = {}
        self.inputs, self.initialisers, self.reads, self.operators = [], [], [], []
        self.nodes = []
        self.pool = []
        self.depth = 0

    def scope(self, runs=None):
        """A builder for a branch or a body. Its nodes need to be valid only in `runs`."""
        need(self.depth < 2)
        inner = copy.copy(self)
        inner.depth += 1
        inner.runs, inner.nodes, inner.pool = runs or self.runs, [], list(self.pool)
        return inner

    def chance(self, probability):
        return self.random.random() < probability

    def choose(self, *choices):
        need(len(choices) > 0)
        return self.random.choice(choices)

    def between(self, low, high):
        need(low <= high)
        return self.random.randint(int(low), int(high))

    def arrays(self, x):
        return [x.arrays[run] for run in self.runs]

    def same(self, numbers):
        need(len(set(numbers)) == 1)
        return int(numbers[0])

    def rank(self, x):
        return self.same([array.ndim for array in self.arrays(x)])

    def size(self, x, axis):
        need([-array.ndim <= axis < array.ndim for array in self.arrays(x)])
        return np.array([array.shape[axis] for array in self.arrays(x)])

    def shape(self, x):
        return [self.size(x, axis) for axis in range(self.rank(x))]

    def axis(self, x):
        rank = min(array.ndim for array in self.arrays(x))
        return self.between(-rank, rank - 1)

    def axes(self, x, most=2):
        rank = self.rank(x)
        axes = self.random.sample(range(rank), self.between(1, min(rank, most)))
        return [axis - rank * self.chance(0.3) for axis in axes]

    def pick(self, kinds="f", where=lambda value: True):
        """An earlier value, most often a late one that nothing reads yet."""
        fitting = [value for value in self.pool if value.dtype.kind in kinds and where(value)]
        read = set(self.reads)
        unread = [value for value in fitting if value.name not in read]
        return self.choose(*(unread[-3:] if unread and self.chance(0.75) else fitting))

    def value(self, prefix, arrays, shaken=None, exact=True):
        value = Value(f"{prefix}{next(self.numbers)}", arrays, shaken or dict(arrays), exact)
        self.values[value.name] = value
        return value

    def floats(self, shape, scale=1.0, coarse=False):
        array = self.noise.standard_normal(shape) * scale
        return np.asarray(np.round(array * 4) / 4 if coarse else array, np.float32)

    def feed(self, arrays):
        """A new input that holds `arrays` in this scope's runs, and one of them in the others."""
        given = dict(zip(self.runs, arrays, strict=True))
        value = self.value("x", {run: given.get(run, arrays[0]) for run in self.all_runs})
        need_tame(value)
        self.inputs.append(value)
        return value

    def input(self, shape, scale=1.0):
        """A new float input. Each entry of `shape` is a size or a number."""
        sizes = [np.broadcast_to(size, len(self.runs)) for size in shape]
        coarse = self.chance(0.5)
        shapes = [[size[index] for size in sizes] for index in range(len(self.runs))]
        return self.feed([self.floats(shape, scale, coarse) for shape in shapes])

    def weights(self, shape, scale=1.0):
        """Floats of a shape: most often a constant, if the shape is the same in every run."""
        if any(np.ptp(size) for size in shape) or self.chance(self.fed_weights):
            return self.input(shape, scale)
        return self.constant(self.floats([np.max(size) for size in shape], scale))

    def constant(self, array):
        array = np.asarray(array, np.float32 if isinstance(array, float) else None)
        value = self.value("c", dict.fromkeys(self.all_runs, array))
        tensor = numpy_helper.from_array(array, value.name)
        if self.chance(0.2):
            self.nodes.append(helper.make_node("Constant", [], [value.name], value=tensor))
        else:
            self.initialisers.append(tensor)
        return value

    def __getattr__(self, operator):
        if not operator[0].isupper():
            raise AttributeError(operator)
        return lambda *operands, **attributes: self.node(operator, *operands, **attributes)[0]

    def with_axes(self, operator, x, axes, since=13, **attributes):
        """An operator whose axes were an attribute until opset `since`."""
        if axes is None:
            return self.node(operator, x, **attributes)[0]
        if self.opset < since:
            return self.node(operator, x, axes=axes, **attributes)[0]
        return self.node(operator, x, ints(*axes), **attributes)[0]

    def node(self, operator, *operands, results=1, exact=None, **attributes):
        operands = [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]
        # Names that go by position let equal nodes share a session.
        slots = {f"in{index}": x for index, x in enumerate(operands) if x}
        inputs = [f"in{index}" if x else "" for index, x in enumerate(operands)]
        node = helper.make_node(operator, inputs, [f"out{n}" for n in range(results)], **attributes)
        read = {name: slots.get(name) or self.values[name] for name in oracle.names_read(node)}
        values = self._evaluate(node, read, exact)
        node.input[:] = [x.name if x else "" for x in operands]
        node.output[:] = [value.name for value in values]
        node.name = f"{operator}_{values[0].name}"
        self.nodes.append(node)
        self.operators.append(operator)
        self.reads += node.input
        return values

    def _evaluate(self, node, read, exact):
        operands = list(read.values())
        feeds = [{name: x.arrays[run] for name, x in read.items()} for run in self.runs]
        if node.op_type == "Loop":  # It may magnify its own rounding, even of exact operands.
            feeds += [
                {name: jitter(x.shaken[run], self.noise) for name, x in read.items()}
                for run in self.runs
            ]
        elif not all(x.exact for x in operands):
            feeds += [{name: x.shaken[run] for name, x in read.items()} for run in self.runs]
        outputs = oracle.run_node(node, self.opset, feeds)
        exact = is_exact(node.op_type, operands) if exact is None else exact
        values = []
        for held in zip(*outputs, strict=True):
            arrays = dict(zip(self.runs, held, strict=False))
            value = self.value("v", arrays, dict(zip(self.runs, held[-len(arrays) :], strict=True)))
            value.exact = exact or value.dtype.kind != "f"
            shake(value, node.op_type, operands, self.noise)
            need_tame(value)
            values.append(value)
        return values

    def grow(self, x=None, steps=None, most_nodes=100):
        """Takes one step, from `x` or from any value, and returns its first result."""
        steps = steps or self.steps
        lists = [self.inputs, self.initialisers, self.reads, self.operators, self.nodes]
        lengths = [len(each) for each in lists]
        for attempt in range(60):
            # A step gets several tries, or those that are hard to please would be rare.
            if attempt % 6 == 0:
                [function] = self.random.choices(steps, [STEPS[each][0] for each in steps])
            try:
                results = self._take(function, x or self.pick(STEPS[function][1]))
                need(len(self.operators) <= most_nodes)
            except (MisfitError, oracle.RefusedError):
                for each, length in zip(lists, lengths, strict=True):
                    del each[length:]
            else:
                self.pool += results
                return results[0]
        raise MisfitError

    def _take(self, function, x):
        need(x.dtype.kind in STEPS[function][1])
        results = function(self, x)
        results = results if isinstance(results, list) else [results]
        # All that follows an empty value is empty, and shows little.
        pairs = zip(self.arrays(x), self.arrays(results[0]), strict=True)
        need(all(after.size or not before.size for before, after in pairs) or self.chance(0.1))
        return results
