"""What goes wrong in a run is an error, after which the program still works."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import Model, ints

import graphweld as gw
from tests.cli import models
from tests.conftest import Command

TARGETS = ["cpu", "reference"]
LOWEST, HIGHEST = -(2**63), 2**63 - 1
DATA = np.float32([10, 20, 30])
INDEXERS = {
    "Gather": (lambda m, x, i: m.Gather(x, i), [30]),
    "GatherElements": (lambda m, x, i: m.GatherElements(x, i), [30]),
    "GatherND": (lambda m, x, i: m.GatherND(x, m.Unsqueeze(i, ints(1))), [30]),
    "ScatterElements": (lambda m, x, i: m.ScatterElements(x, i, DATA[:1]), [10, 20, 10]),
    "ScatterND": (lambda m, x, i: m.ScatterND(x, m.Unsqueeze(i, ints(1)), DATA[:1]), [10, 20, 10]),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("operator", INDEXERS)
def test_an_index_out_of_range_in_any_of_its_bits(operator, target):
    build, want = INDEXERS[operator]
    m = Model()
    y = build(m, m.feed(DATA), m.feed(ints(0)))
    program = gw.compile(m.proto(y), target=target)
    for index in (3, -4, 2**31, 2**32, 2**32 + 1, -(2**32), 2**62, HIGHEST, LOWEST, LOWEST + 1):
        with pytest.raises(gw.Error, match="out of range"):
            program.run({"x0": DATA, "x1": ints(index)})
        assert program.run({"x0": DATA, "x1": ints(-1)})[y].tolist() == want


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["i1", "i4", "i8"])
def test_integer_division_has_its_documented_results(dtype, target):
    lowest = np.iinfo(dtype).min
    m = Model()
    operands = m.feed(np.array([7, -7, lowest], dtype)), m.feed(np.array([0, 0, -1], dtype))
    program = gw.compile(m.proto(m.Div(*operands), m.Mod(*operands)), target=target)
    quotients, remainders = program.run(m.feeds).values()
    assert (quotients.tolist(), remainders.tolist()) == ([0, 0, lowest], [0, 0, 0])


@pytest.mark.parametrize("is_output", [True, False])
@pytest.mark.parametrize("length", [2**23, 2**40])
def test_a_failed_allocation(is_output, length):
    """A square of either length fits no address space, and the larger overflows 64 bits."""
    m = Model()
    square = m.CumSum(m.Expand(m.floats(1), m.feed(ints(2, 2))), np.array(0))
    y = square if is_output else m.ReduceSum(m.CumSum(square, np.array(1)), keepdims=0)
    program = gw.compile(m.proto(y))
    with pytest.raises(gw.Error, match=r"not enough memory|is too large"):
        program.run({"x0": np.float32([1]), "x1": ints(length, length)})
    got = program.run({"x0": np.float32([1]), "x1": ints(2, 2)})[y]
    assert got.tolist() == ([[1, 1], [2, 2]] if is_output else 9)


def test_an_output_too_large_for_numpy():
    m = Model()
    y = m.MatMul(m.floats(1, 0, sizes=["n", 0]), m.floats(0, 1, sizes=[0, "n"]))
    program = gw.compile(m.proto(y))
    with pytest.raises(gw.Error, match=f"output '{y}': there is not enough memory"):
        program.run({"x0": np.zeros((2**24, 0), "f4"), "x1": np.zeros((0, 2**24), "f4")})
    assert program.run(m.feeds)[y].tolist() == [[0]]


def counting_loop():
    m = Model()
    body = m.subgraph(
        lambda b, _, on, n: [on, b.Add(n, np.array(1))], np.array(0), np.array(True), np.array(0)
    )
    onnx.save(m.proto(m.Loop(m.feed(np.array(0)), "", np.array(0), body=body)), "loop.onnx")
    return "loop.onnx"


def many_kernels():
    """Each product has its own sizes, and so its own code."""
    m = Model()
    x = m.floats(50, 3)
    outputs = [m.Softmax(m.MatMul(x, m.weights(3, width))) for width in range(1, 1500)]
    onnx.save(m.proto(*outputs), "long.onnx")
    return "long.onnx"


# The timer's signal is handled as Ctrl-C's is, and comes only once the call is at work.
INTERRUPTED = """
import signal, time, numpy as np, graphweld as gw
loop = gw.compile("loop.onnx", target="{target}")
signal.signal(signal.SIGPROF, signal.default_int_handler)
signal.setitimer(signal.ITIMER_PROF, 0.5)
try:
    {call}
except KeyboardInterrupt:
    print(*loop.run({{"x0": np.array(5)}}).values())
"""


@pytest.mark.parametrize(
    ("target", "call"),
    [
        ("cpu", "loop.run({'x0': np.array(2**62)})"),
        ("reference", "loop.run({'x0': np.array(2**62)})"),
        ("cpu", "gw.verify('loop.onnx', {'x0': np.array(2**62)})"),
        ("cpu", "gw.compile('long.onnx')"),
    ],
)
def test_ctrl_c_in_python(target, call, cache_folder):
    counting_loop()
    many_kernels()
    script = INTERRUPTED.format(target=target, call=call)
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert result.stdout == "5\n", result.stderr
    # A compile that had run to its end would have left its program too.
    assert len(list(cache_folder.glob("*.weld"))) == (target == "cpu")


@pytest.mark.parametrize("command", ["compile", "run"])
def test_ctrl_c_in_the_command(command, tmp_path):
    Path("out").write_text("old")
    words = [many_kernels()] if command == "compile" else [counting_loop(), f"--fill=x0={2**62}"]
    with subprocess.Popen(
        [Command.path, command, *words, "-o", "out"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    assert Path("out").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("is_killed", [False, True], ids=["full disk", "kill"])
def test_a_write_that_stops_halfway_leaves_the_old_file(is_killed):
    """Past a limit on a file's size, a write fails, or its signal ends the process on the spot."""

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)

    ports = [models.port("x", "f4", [100_000])], [models.port("y", "f4", [100_000])]
    weights = np.arange(100_000, dtype=np.float32)
    model = models.save("m.onnx", [models.node("Add", ["x", "w"], "y")], *ports, w=weights)
    Path("out.weld").write_text("old")
    command = [Command.path, "compile", model, "-o", "out.weld"]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 2)
    assert is_killed or "out.weld: can't write the file: File too large" in result.stderr
    assert Path("out.weld").read_text() == "old"
