"""Writes small GraphDefs in protobuf's wire format, and runs them with graphweld."""

import struct
from pathlib import Path

import numpy as np

TYPE_NUMBERS = {
    "float32": 1,
    "float64": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 5,
    "int8": 6,
    "object": 7,
    "int64": 9,
    "bool": 10,
    "uint16": 17,
    "float16": 19,
    "uint32": 22,
    "uint64": 23,
}


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, value):
    if isinstance(value, str):
        value = value.encode()
    if isinstance(value, bytes):
        return varint(number * 8 + 2) + varint(len(value)) + value
    if isinstance(value, float):
        return varint(number * 8 + 5) + struct.pack("<f", value)
    return varint(number * 8) + varint(int(value))


def shape_message(sizes):
    return b"".join(field(2, field(1, size)) for size in sizes)


def tensor_attribute(dtype, sizes, data):
    """`data` is the fields that hold the elements."""
    return field(8, field(1, TYPE_NUMBERS[dtype]) + field(2, shape_message(sizes)) + data)


def attribute_message(value):
    """A tuple is a shape, a list holds integers, and bytes are a finished message."""
    match value:
        case bytes():
            return value
        case list():
            return field(1, field(3, b"".join(map(varint, value))))
        case tuple():
            return field(7, shape_message(value))
        case np.dtype():
            return field(6, TYPE_NUMBERS[value.name])
        case np.ndarray():
            return tensor_attribute(value.dtype.name, value.shape, field(4, value.tobytes()))
    return field({str: 2, int: 3, float: 4, bool: 5}[type(value)], value)


def as_array(value):
    """Python's numbers become 32-bit, as they do in TensorFlow."""
    array = np.asarray(value)
    if isinstance(value, np.ndarray | np.generic) or array.dtype == bool:
        return array
    return array.astype(np.float32 if array.dtype.kind == "f" and array.size else np.int32)


class GraphDef:
    """A graph under construction. Operators are methods, which take names or constants."""

    def __init__(self, version=1882):
        self.version = version
        self.random = np.random.default_rng(0)
        self.nodes = []
        self.feeds = {}
        self.wanted = {}

    def __getattr__(self, operator):
        def add(*operands, name=None, **attributes):
            inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
            name = name or f"{operator}_{len(self.nodes)}"
            self.nodes.append((name, operator, inputs, attributes))
            return name

        return add

    def constant(self, value, *controls):
        array = as_array(value)
        return self.Const(*controls, value=array, dtype=array.dtype)

    def feed(self, value, sizes=None, name=None):
        array = as_array(value)
        name = self.Placeholder(dtype=array.dtype, shape=sizes or array.shape, name=name)
        self.feeds[name] = array
        return name

    def floats(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def input(self, *shape, sizes=None):
        """A random input's name and value."""
        array = self.floats(*shape)
        return self.feed(array, sizes), array

    def expect(self, tensor, value):
        self.wanted[tensor] = as_array(value)

    def serialised(self):
        data = b""
        for name, operator, inputs, attributes in self.nodes:
            node = field(1, name) + field(2, operator) + b"".join(field(3, x) for x in inputs)
            for key, value in attributes.items():
                node += field(5, field(1, key) + field(2, attribute_message(value)))
            data += field(1, node)
        return data + field(4, field(1, self.version))

    def save(self, path="model.pb"):
        Path(path).write_bytes(self.serialised())
        return path

    def run(self, graphweld, *options):
        np.savez("in.npz", **self.feeds)
        graphweld("run", self.save(), "--inputs", "in.npz", "-o", "out.npz", *options)
        with np.load("out.npz") as arrays:
            return dict(arrays)

    def check(self, graphweld):
        """Holds both targets to what was expected."""
        for target in ["reference", "cpu"]:
            got = self.run(graphweld, "--target", target, "--outputs", ",".join(self.wanted))
            assert_same(got, self.wanted)


def assert_same(got, want):
    assert got.keys() == want.keys()
    for name, array in want.items():
        assert (got[name].dtype, got[name].shape) == (array.dtype, array.shape), name
        if array.dtype.kind == "f":
            np.testing.assert_allclose(got[name], array, 2e-5, 2e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], array, err_msg=name)
