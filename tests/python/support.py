"""What the tests of the Python package share."""

import numpy as np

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
