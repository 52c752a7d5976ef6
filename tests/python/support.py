"""What the tests of the Python package share."""

import numpy as np
import onnx

from tests.cli import models
from tests.conftest import run_python


def assert_is_dense(program, batch=5):
    x = models.dense_input(batch)
    np.testing.assert_allclose(program.run({"x": x})["y"], models.dense_output(x), 1e-5, 1e-6)


def loads_llvm(statements):
    """Whether a new process has LLVM in its memory after running the statements."""
    script = f"import graphweld as gw\n{statements}\nprint(open('/proc/self/maps').read())"
    maps = run_python("-c", script)
    assert "graphweld/_native" in maps
    return any(name in maps for name in ("libLLVM", "libMLIR", "libprotobuf", "toolchain"))


def slow_model():
    """y = x @ x for a square x, whose size decides how long a run takes."""
    ports = [models.port(name, "f4", ["n", "n"]) for name in "xy"]
    return models.save("slow.onnx", [models.node("MatMul", ["x", "x"], "y")], ports[:1], ports[1:])


def endless_model(*nodes, inputs=(), outputs=()):
    """y is x negated `trips` times, by a loop. The arguments add to the graph."""
    port = models.port
    body = onnx.helper.make_graph(
        [models.node("Neg", ["old"], "new"), models.node("Identity", ["go"], "go_on")],
        "body",
        [port("trip", "i8", []), port("go", "?", []), port("old", "f4", [1])],
        [port("go_on", "?", []), port("new", "f4", [1])],
    )
    loop = onnx.helper.make_node("Loop", ["trips", "", "x"], ["y"], body=body)
    inputs = [port("trips", "i8", [1]), port("x", "f4", [1]), *inputs]
    return models.save("loop.onnx", [loop, *nodes], inputs, [port("y", "f4", [1]), *outputs])
