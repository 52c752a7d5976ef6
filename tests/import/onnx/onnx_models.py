"""Builds small ONNX models, and runs them with graphweld and with ONNX Runtime."""

import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from tests.conftest import Command

TARGETS = ["reference", "cpu"]


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


class Cases(list):
    """Registers generators, each of which yields the outputs of one model, for some opsets."""

    def __call__(self, *opsets):
        def register(build):
            name = build.__name__
            self.extend(pytest.param(build, opset, id=f"{name}-{opset}") for opset in opsets)
            return build

        return register


class Model:
    """A graph under construction. Operators are methods, which take names or constant arrays."""

    def __init__(self, opset=21):
        self.opset = opset
        self.random = np.random.default_rng(0)
        self.nodes = []
        self.inputs = []
        self.initialisers = []
        self.feeds = {}
        self.functions = []
        self.types = []
        self.prefix = ""

    def feed(self, array, sizes=None):
        name = f"x{len(self.inputs)}"
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element_type, sizes or array.shape))
        self.feeds[name] = array
        return name

    def floats(self, *shape, sizes=None):
        return self.feed(self.weights(*shape), sizes)

    def weights(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def typed(self, name, element_type=onnx.TensorProto.FLOAT):
        """States the type of a result that ONNX Runtime can't infer."""
        self.types.append(helper.make_tensor_value_info(name, element_type, None))
        return self.Identity(name)

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        name = f"{self.prefix}c{len(self.initialisers)}"
        self.initialisers.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def __getattr__(self, operator):
        def add(*operands, results=1, **attributes):
            names = [f"{self.prefix}{operator}{len(self.nodes)}_{i}" for i in range(results)]
            inputs = [self.name_of(operand) for operand in operands]
            self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
            return names[0] if results == 1 else names

        return add

    def subgraph(self, build, *inputs):
        """Each input is an array whose type it has. `build` takes a new Model and their names."""
        inner = Model(self.opset)
        inner.prefix = f"{self.prefix}g{self.random.integers(1 << 30)}_"
        ports = [
            helper.make_tensor_value_info(
                f"{inner.prefix}{i}", helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim
            )
            if isinstance(x, np.ndarray)
            else helper.make_value_info(f"{inner.prefix}{i}", x)
            for i, x in enumerate(inputs)
        ]
        names = [inner.Identity(name) for name in build(inner, *(port.name for port in ports))]
        results = [onnx.ValueInfoProto(name=name) for name in names]
        return helper.make_graph(inner.nodes, inner.prefix, ports, results, inner.initialisers)

    def proto(self, *outputs):
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ports, self.initialisers)
        graph.value_info.extend(self.types)
        domains = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        opsets = [helper.make_opsetid(*entry) for entry in domains.items()]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=10, functions=self.functions
        )


def graphweld(*arguments):
    return subprocess.run([Command.path, *arguments], capture_output=True, text=True, check=False)


def run(path, feeds, folder, *options):
    np.savez(folder / "in.npz", **feeds)
    return graphweld("run", path, "--inputs", folder / "in.npz", "-o", folder / "out.npz", *options)


def results(path, feeds, folder, *options):
    process = run(path, feeds, folder, *options)
    assert process.returncode == 0, process.stderr
    with np.load(folder / "out.npz") as arrays:
        return dict(arrays)


def peer_results(proto, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    names = [output.name for output in proto.graph.output]
    return dict(zip(names, session.run(names, feeds), strict=True))


def assert_same(got, want):
    assert got.keys() == want.keys()
    for name, array in want.items():
        assert (got[name].dtype, got[name].shape) == (array.dtype, array.shape), name
        if array.dtype.kind == "f":
            tolerance = 2e-3 if array.dtype == np.float16 else 2e-5
            np.testing.assert_allclose(got[name], array, tolerance, tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], array, err_msg=name)


def assert_agrees_with_onnx_runtime(build, opset, target, folder):
    model = Model(opset)
    proto = model.proto(*build(model))
    want = peer_results(proto, model.feeds)
    onnx.save(proto, folder / "model.onnx")
    assert_same(results(folder / "model.onnx", model.feeds, folder, "--target", target), want)
