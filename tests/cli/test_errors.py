"""Bad usage and bad input: one clear message, status 2, and nothing lost."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.cli import models

COMMANDS = [["inspect"], ["compile", "-o", "out.weld"], ["run"], ["verify"], ["perf"], ["explain"]]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
def test_a_missing_file_and_one_that_is_no_model(graphweld, command):
    assert "absent.onnx: No such file" in graphweld.error(*command, "absent.onnx")
    for content in (b"", b"<html>Not found</html>"):
        Path("page.onnx").write_bytes(content)
        assert "page.onnx: " in graphweld.error(*command, "page.onnx")


def test_a_failed_compile_lists_all_unsupported_operators_and_keeps_the_old_file(graphweld):
    Path("out.weld").write_text("old")
    message = graphweld.error("compile", models.unsupported(), "-o", "out.weld")
    assert "Frobnicate" in message
    assert "Twiddle" in message
    assert Path("out.weld").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["odd.onnx", "out.weld"]


def test_the_output_never_replaces_what_is_read(graphweld):
    before = Path(models.dense()).read_bytes()
    assert "would replace" in graphweld.error("compile", "dense.onnx", "-o", "./dense.onnx")
    assert Path("dense.onnx").read_bytes() == before


def test_the_output_never_replaces_external_data(graphweld):
    model = onnx.load(models.dense())
    onnx.save(model, "split.onnx", save_as_external_data=True, location="data", size_threshold=0)
    before = Path("data").read_bytes()
    graphweld("compile", "split.onnx", "--batch", 1, "-o", "cached.weld")
    for words in (["compile"], ["run", "--seed", 1]):
        assert "would replace" in graphweld.error(*words, "split.onnx", "--batch", 1, "-o", "data")
    assert Path("data").read_bytes() == before


@pytest.mark.parametrize(
    ("arrays", "text"),
    [
        (
            {"X": np.zeros((2, 4), "f4")},
            "no input named 'X'. Its inputs are: 'x' float32[batch, 4]",
        ),
        ({"x": np.zeros((2, 4))}, "input 'x': expected float32 elements, but found float64"),
        ({"x": np.zeros((2, 5), "f4")}, "expected the shape [batch, 4], but found [2, 5]"),
        ({"x": np.array(["text"])}, "in.npz: array 'x': expected floats, integers or bools"),
        ({}, "input 'x' is missing"),
    ],
)
def test_a_wrong_input(graphweld, arrays, text):
    np.savez("in.npz", **arrays)
    assert text in graphweld.error("run", models.dense(), "--inputs", "in.npz", "-o", "out.npz")
    assert not Path("out.npz").exists()


def test_inputs_that_disagree_or_are_out_of_range(graphweld):
    words = ["run", models.embedding(), "--inputs", "in.npz"]
    np.savez("in.npz", ids=[0, 1], gain=np.ones((3, 1), "f4"))
    assert "'n' is 3 in input 'gain' (axis 0), but 2 in input 'ids'" in graphweld.error(*words)
    np.savez("in.npz", ids=[0, 1, 5], gain=np.ones((3, 1), "f4"))
    message = graphweld.error(*words)
    assert "out of range" in message
    assert "'embed'" in message


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["benchmark"], "expected a command such as `run`, but found 'benchmark'"),
        (["perf"], "the size 'batch' has no value"),
        (["perf", "--dim", "rows=1"], "no size named 'rows'"),
        (["perf", "--dim", "batch"], "--dim: expected NAME=VALUE, but found 'batch'"),
        (["perf", "--shape", "x=1x4"], "--shape x: expected a whole number of at least 0"),
        (["perf", "--batch", 1, "-n", 0], "-n: expected a whole number of at least 1"),
        (["perf", "--threads", "many"], "--threads: expected a whole number"),
        (["perf", "--colour"], "See `graphweld perf --help`"),
        (["run", "--batch", 1, "--fill", "x=one"], "expected a float32 value"),
        (["run", "--inputs", "dense.onnx"], "dense.onnx: expected a .npz archive"),
        (["verify", "--batch", 1, "--ref"], "the reference with itself"),
        (["verify", "--tol", "nan"], "--tol: expected a number"),
        (["explain", "--disable", "gravity"], "gravity"),
        (["compile", "-o", "absent/out.weld"], "absent/out.weld: can't write the file"),
    ],
)
def test_bad_usage(graphweld, words, text):
    assert text in graphweld.error(*words, models.dense())


@pytest.mark.parametrize("name", ["GRAPHWELD_SPLIT_REDUCE_SIZE", "MIGRAPHX_SPLIT_REDUCE_SIZE"])
def test_a_bad_environment_variable(graphweld, name):
    assert name in graphweld.error("explain", models.dense(), environment={name: "big"})


def test_what_a_compiled_file_cannot_do(graphweld):
    graphweld("compile", models.dense(), "-o", "m.weld", "--batch", 1)
    for option in (
        "--arch=native",
        "--outputs=y",
        "--disable=fusion",
        "--split-reduce-size=9",
        "--flush-subnormals",
        "--compute=fp16",
    ):
        assert "already compiled" in graphweld.error("perf", "m.weld", option)
    for command, *options in (
        ["perf", "--ref"],
        ["verify", "--bisect"],
        ["explain", "--emit=asm"],
        ["compile", "-o", "again.weld"],
    ):
        assert "needs a source model" in graphweld.error(command, "m.weld", *options)
    assert "--source" in graphweld.error("verify", "m.weld")


def test_a_damaged_file_and_one_for_another_cpu(graphweld):
    other = "armv8-a" if os.uname().machine == "x86_64" else "x86-64-v3"
    graphweld("compile", models.dense(), "-o", "m.weld", "--batch", 1, "--arch", other)
    assert "m.weld: the code is for" in graphweld.error("perf", "m.weld")
    whole = Path("m.weld").read_bytes()
    Path("m.weld").write_bytes(whole[:-1])
    assert "m.weld: the file is truncated" in graphweld.error("perf", "m.weld")


def test_control_characters_in_names_are_escaped(graphweld):
    model = models.copy("f4", [1], source="a\x1b[2J\nb")
    assert r"a\x1b[2J\x0ab" in graphweld.error("run", model)
    assert r"a\x1b[2J\x0ab" in graphweld("inspect", model).stdout
    assert graphweld.json("inspect", model)["inputs"][0]["name"] == "a\x1b[2J\nb"
