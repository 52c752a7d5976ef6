"""Compiling, loading, describing, explaining and verifying."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphweld as gw
from tests.cli import models
from tests.conftest import run_python
from tests.python.support import assert_is_dense, loads_llvm

FORMS = {
    "str": str,
    "Path": Path,
    "bytes": lambda path: Path(path).read_bytes(),
    "bytearray": lambda path: bytearray(Path(path).read_bytes()),
    "ModelProto": onnx.load,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_compiles_a_model_in_any_form(form):
    assert_is_dense(gw.compile(form(models.dense())))


def test_describes_the_model(dense):
    assert dense.inputs == (gw.Port("x", np.dtype("f4"), ("batch", 4)),)
    assert dense.outputs == (gw.Port("y", np.dtype("f4"), ("batch", 3)),)
    assert dense.metadata == {"author": "tests"}
    assert repr(dense) == "<graphweld.Program (x: float32[batch, 4]) -> (y: float32[batch, 3])>"


@pytest.mark.parametrize(
    "sizes", [{"batch": np.int64(5)}, {"dims": {"batch": 5}}, {"shapes": {"x": (5, 4)}}]
)
def test_sizes_specialise(sizes):
    program = gw.compile(models.dense(), **sizes)
    assert program.outputs[0].shape == (5, 3)
    assert_is_dense(program)


def test_inner_tensors_become_outputs():
    x = models.dense_input(2)
    outputs = gw.compile(models.dense(), outputs=["y", "product"]).run({"x": x})
    assert list(outputs) == ["y", "product"]
    np.testing.assert_allclose(outputs["product"], x @ models.WEIGHTS, 1e-5, 1e-6)


def test_saves_the_bytes_that_the_command_writes(dense, graphweld):
    dense.save(Path("é.weld"))
    graphweld("compile", "dense.onnx", "-o", "command.weld")
    assert Path("é.weld").read_bytes() == Path("command.weld").read_bytes()
    assert_is_dense(gw.load("é.weld", threads=2))
    assert_is_dense(gw.load(Path("é.weld").read_bytes()))


def test_saving_over_its_own_file_keeps_a_program_working(dense):
    dense.save("dense.weld")
    program = gw.load("dense.weld")
    program.save("dense.weld")
    assert_is_dense(program)


def test_only_a_checked_load_notices_damaged_weights(dense):
    dense.save("dense.weld")
    image = bytearray(Path("dense.weld").read_bytes())
    image[-1] ^= 1
    with pytest.raises(gw.Error, match="weights don't match their checksum"):
        gw.load(image)
    assert gw.load(image, check_weights=False).inputs == dense.inputs


def test_code_for_another_machine_can_be_saved_but_not_run(graphweld):
    program = gw.compile(models.dense(), arch="armv8-a")
    program.save("arm.weld")
    assert graphweld.json("inspect", "arm.weld")["machine"] == "aarch64"
    for use in (lambda: assert_is_dense(program), lambda: gw.load("arm.weld")):
        with pytest.raises(gw.Error, match="the code is for aarch64"):
            use()


def test_the_reference_target_runs_but_has_no_code():
    program = gw.compile(models.dense(), target="reference")
    assert_is_dense(program)
    assert program.metadata == {"author": "tests"}
    with pytest.raises(gw.Error, match="has no compiled code"):
        program.save("dense.weld")


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"dims": {"size": 1}}, "'size'"),
        ({"batch": -1}, "batch: expected a whole number of at least 0, but found -1"),
        ({"shapes": {"x": [1.5, 4]}}, "shapes['x']: expected a whole number"),
        ({"threads": 10**6}, "threads, but found 1000000"),
        (
            {"target": "tpu"},
            "target: expected one of cpu, cuda, hip, opencl, reference, but found 'tpu'",
        ),
        ({"arch": "z80"}, "unknown architecture 'z80'"),
        ({"disable": "all"}, "can't disable 'all'"),
        ({"outputs": ["absent"]}, "'absent'"),
    ],
)
def test_a_bad_option(options, text):
    with pytest.raises(gw.Error, match=re.escape(text)):
        gw.compile(models.dense(), **options)


def test_a_bad_model_gets_the_commands_message(dense, graphweld):
    Path("page.onnx").write_text("<html>Not found</html>")
    for path in ("absent.onnx", "page.onnx", models.unsupported()):
        with pytest.raises(gw.Error) as raised:
            gw.compile(path)
        assert f"error: {raised.value}" == graphweld.error("compile", path, "-o", "out.weld")
    dense.save("dense.weld")
    with pytest.raises(gw.Error, match="already compiled"):
        gw.compile("dense.weld")
    with pytest.raises(gw.Error, match=r"expected a \.weld file"):
        gw.load("dense.onnx")
    with pytest.raises(gw.Error, match="but found int"):
        gw.compile(3)


def test_explains_as_the_command_does(dense, graphweld):
    explanation = gw.explain("dense.onnx", batch=2)
    assert str(explanation) == graphweld("explain", "dense.onnx", "--batch", 2).stdout
    [kernel] = explanation.kernels
    assert (kernel.kind, kernel.nodes) == ("matmul", ["matmul", "add", "relu"])
    assert len(gw.explain("dense.onnx", disable=["fusion"]).kernels) == 3
    assert dense.explain().kernels[0].flops is None
    assert f"schedule: {kernel.schedule}\n" in str(explanation)
    assert dense.explain().kernels[0].tasks is None
    assert dense.explain(batch=200_000, threads=3).kernels[0].tasks > 1
    assert gw.compile("dense.onnx", threads=5).explain().threads == 5
    assert dense.explain(batch=2).kernels[0].flops == kernel.flops
    with pytest.raises(gw.Error, match="disable applies when compiling"):
        gw.explain(dense, disable=["fusion"])


def test_verifies_against_the_reference(dense):
    assert dense.verify(batch=3).outputs[0].error < 1e-5
    assert gw.verify(onnx.load("dense.onnx"), batch=3, bisect=True).bisect == {"culprit": None}
    dense.save("dense.weld")
    feeds = {"x": models.dense_input(2)}
    assert gw.load("dense.weld").verify(feeds, source=Path("dense.onnx").read_bytes())

    other = onnx.load("dense.onnx")
    other.graph.node[-1].op_type = "Neg"
    assert not gw.verify("dense.weld", feeds, source=other)


def test_verifies_against_expected_arrays(dense):
    x = models.dense_input(2)
    off = {"y": models.dense_output(x) + np.float32(0.01)}
    verification = dense.verify({"x": x}, expect=off)
    assert [(check.name, check.passed) for check in verification.outputs] == [("y", False)]
    assert dense.verify({"x": x}, expect=off, atol=0.011)
    inner = {"product": x @ models.WEIGHTS}
    assert gw.verify(onnx.load("dense.onnx"), {"x": x}, expect=inner).unchecked == ["y"]


def test_only_compiling_loads_llvm(dense):
    dense.save("dense.weld")
    assert loads_llvm("gw.compile('dense.onnx', cache=False)")
    assert not loads_llvm("gw.load('dense.weld').run({'x': [[1, 2, 3, 4]]})")
    assert not loads_llvm("import graphweld.onnxruntime as ort; ort.InferenceSession('dense.weld')")


def test_the_package_holds_the_command():
    assert gw.__version__ in run_python("-m", "graphweld", "--version")
    command = [sys.executable, "-m", "graphweld", "inspect", "absent.onnx"]
    assert subprocess.run(command, capture_output=True).returncode == 2
