"""Each command, on good input."""

import contextlib
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

import graphweld as gw
from tests.cli import models
from tests.examples import tiny_decoders


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("target", ["cpu", "reference"])
def test_run_a_source_model(graphweld, target):
    x = models.dense_input(5)
    np.savez("in.npz", x=x)
    result = graphweld("run", "--inputs", "in.npz", models.dense(), "--target", target, "-o", "o")
    assert (result.stdout, result.stderr) == ("", "")
    assert_close(np.load("o")["y"], models.dense_output(x))


def test_commands_and_libraries_compile_once_between_them(graphweld, cache_folder):
    def programs():
        return [(file.name, file.stat().st_ino) for file in cache_folder.glob("*.weld")]

    model = models.dense()
    graphweld("compile", model, "--batch", 3, "-o", "fresh.weld", "--no-cache")
    assert programs() == []
    graphweld("verify", model, "--batch", 3)
    [first] = programs()
    graphweld("perf", model, "--batch", 3, "-n", 1, "--kernels")
    graphweld("compile", model, "--batch", 3, "-o", "found.weld")
    gw.compile(model, batch=3)
    assert programs() == [first]
    assert Path("found.weld").read_bytes() == Path("fresh.weld").read_bytes()

    # Only a hit can give what is planted in the cache.
    graphweld("compile", model, "--batch", 4, "-o", cache_folder / first[0], "--no-cache")
    graphweld("compile", model, "--batch", 3, "-o", "found.weld")
    assert graphweld.json("inspect", "found.weld")["inputs"][0]["shape"][0] == 4


def test_a_compiled_file_stands_alone_under_any_name(graphweld):
    assert "It needs" in graphweld("compile", models.dense(), "-o", "compiled.onnx").stderr
    Path("dense.onnx").unlink()
    for batch in (0, 1, 67):
        x = models.dense_input(batch)
        np.save("x.npy", x)
        graphweld("run", "compiled.onnx", "--input", "x=x.npy", "--threads", 3, "-o", "out.npz")
        assert_close(np.load("out.npz")["y"], models.dense_output(x))


def test_run_summarises_filled_inputs_and_chosen_outputs(graphweld):
    words = ["run", models.dense(), "--batch", 2, "--fill", "x=0.5", "--outputs", "product,y"]
    _, product, y = graphweld(*words).stdout.splitlines()
    assert product.split()[:3] == ["product", "float32[2,", "3]"]
    assert float(product.split()[3]) == pytest.approx(models.WEIGHTS.sum(0).min() / 2, rel=1e-4)
    assert y.split()[0] == "y"


def test_migraphx_spellings(graphweld):
    for sizes in (["--input-dim", "@x", 2, 4], ["--dim-param", "@batch", 2]):
        graphweld("run", models.dense(), *sizes, "--fill1", "x", "--ref", "-o", "out.npz")
        assert_close(np.load("out.npz")["y"], models.dense_output(np.ones((2, 4), np.float32)))


CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
ARRAYS = {
    "fortran": np.asfortranarray(CUBE),
    "big-endian": np.asfortranarray(CUBE.astype(">i8")),
    "scalar": np.array(2.5, np.float16),
    "empty": np.zeros((3, 0), np.uint8),
    "bool": CUBE > 7,
}


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_arrays_as_numpy_saves_them(graphweld, array):
    native = array.astype(array.dtype.newbyteorder("="))
    model = models.copy(native.dtype, array.shape, "in/put:0", "/out/größe:0")
    np.savez_compressed("in.npz", **{"in/put:0": array})
    Path("in.pb").write_bytes(numpy_helper.from_array(native).SerializeToString())
    with Path("in.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version=(3, 0))
    for given in ("--inputs=in.npz", "--input=in/put:0=in.pb", "--input=in/put:0=in.npy"):
        graphweld("run", model, given, "--ref", "-o", "out.npz")
        np.testing.assert_array_equal(np.load("out.npz")["/out/größe:0"], native, strict=True)


def test_inspect(graphweld):
    graphweld("compile", models.dense(), "-o", "dense.weld")
    source, compiled = (graphweld.json("inspect", path) for path in ("dense.onnx", "dense.weld"))
    for report in (source, compiled):
        assert report["inputs"] == [{"name": "x", "type": "float32", "shape": ["batch", 4]}]
        assert report["size_names"] == ["batch"]
        assert report["metadata"] == {"author": "tests"}
    assert source["operators"] == {"Add": 1, "MatMul": 1, "Relu": 1}
    assert compiled["kernels"] == {"matmul": 1}
    assert compiled["machine"] == os.uname().machine
    assert "float32[batch, 3]" in graphweld("inspect", "dense.weld").stdout


def test_inspect_lists_what_cannot_be_compiled(graphweld):
    text = graphweld("inspect", models.unsupported()).stdout.split("Unsupported operators")[1]
    assert "Frobnicate" in text
    assert "Twiddle" in text


def test_verify_against_the_reference(graphweld):
    report = graphweld.json("verify", models.embedding(), "--dim", "n=40", "--bisect")
    assert report["passed"]
    assert report["bisect"] == {"culprit": None}
    graphweld("compile", "embedding.onnx", "-o", "embedding.weld")
    words = ["verify", "embedding.weld", "--source", "embedding.onnx", "--batch", 40]
    assert graphweld(*words).stdout.endswith("passed\n")


def test_verify_fails_against_another_source(graphweld):
    graphweld("compile", models.copy("f4", [8]), "-o", "copy.weld")
    ports = [models.port("x", "f4", [8])], [models.port("y", "f4", [8])]
    other = models.save("relu.onnx", [models.node("Relu", ["x"], "y")], *ports)
    assert "FAILED" in graphweld("verify", "copy.weld", "--source", other, status=1).stdout


def test_verify_reports_the_least_tolerance_that_passes(graphweld):
    np.savez("in.npz", x=np.float32([1, 2, 3]))
    np.savez("want.npz", y=np.float32([1, 2, 2]))
    words = ["verify", models.copy("f4", [3]), "--inputs", "in.npz", "--expect", "want.npz"]
    report = graphweld.json(*words, status=1)
    assert not report["passed"]
    assert report["outputs"][0]["error"] == 0.25
    graphweld(*words, "--tol", 0.25)
    graphweld(*words, "--atol", 1)
    graphweld(*words, "--rtol", 0.4, status=1)


def test_verify_names_the_first_inner_tensor_that_differs(graphweld):
    x = models.dense_input(2)
    np.savez("in.npz", x=x)
    product = x @ models.WEIGHTS
    np.savez("want.npz", y=models.dense_output(x) + 1, biased=product + 9, product=product)
    words = ["verify", models.dense(), "--inputs", "in.npz", "--expect", "want.npz"]
    report = graphweld.json(*words, status=1)
    outcomes = [(output["name"], output["passed"]) for output in report["outputs"]]
    assert outcomes == [("product", True), ("biased", False), ("y", False)]
    assert report["first_failure"] == "biased"
    np.savez("want.npz", y=models.dense_output(x), nowhere=product)
    assert "'nowhere'" in graphweld.error(*words)


def test_perf(graphweld):
    words = ["perf", models.dense(), "--batch", 8, "-n", 9, "--threads", 1, "--kernels"]
    report = graphweld.json(*words)
    assert (report["iterations"], report["threads"]) == (9, 1)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"]
    assert report["rate"] == pytest.approx(8 * 1000 / report["median_ms"])
    assert [kernel["kind"] for kernel in report["kernels"]] == ["matmul"]
    assert "GFLOP/s" in graphweld(*words).stdout


def test_a_decoder_with_state(graphweld):
    model = tiny_decoders.language_model("decoder.onnx")
    options = ["--state", "auto", "--state-type", "fp16", "--last", "logits"]
    graphweld("compile", model, "-o", "decoder.weld", *options)
    inspection = graphweld.json("inspect", "decoder.weld")
    assert [len(inspection[role]) for role in ("inputs", "outputs", "states")] == [3, 1, 2]
    assert inspection["outputs"][0]["shape"] == ["batch", 1, tiny_decoders.WORDS]

    sizes = ["--batch", 2, "--dim", "sequence=5", "--dim", "total=5", "--fill", "attention_mask=1"]
    [check] = graphweld.json("verify", "decoder.weld", "--source", model, *sizes)["outputs"]
    assert 0 < check["drift"] < 3e-3
    assert graphweld.json("explain", "decoder.weld", *sizes[:6])["scratch_bytes"] > 0

    words = ["perf", "decoder.weld", "--prompt", 20, "--past", 300, "-n", 9, "--batch", 2]
    report = graphweld.json(*words, "--kernels")
    assert (report["prompt"], report["past"], report["batch"]) == (20, 300, 2)
    assert report["prompt_tokens_per_s"] == pytest.approx(2 * 20 * 1000 / report["prompt_ms"])
    assert report["decode_tokens_per_s"] == pytest.approx(2 * 1000 / report["median_ms"])
    [flops] = [each["flops"] for each in report["kernels"] if "y_raw" in each["nodes"]]
    assert 301 <= flops / (2 * 2 * 2 * 8) <= 308
    assert "tokens a second, after a past of 300" in graphweld(*words).stdout

    assert "--state applies when compiling" in graphweld.error(*words, "--state", "auto")
    assert "expected IN=OUT or auto" in graphweld.error("perf", model, "--state", "past")
    assert "need a state" in graphweld.error("perf", models.dense(), "--batch", 1, "--past", 3)


def test_explain(graphweld):
    report = graphweld.json("explain", models.dense(), "--batch", 8)
    [kernel] = report["kernels"]
    assert sorted(kernel["nodes"]) == ["add", "matmul", "relu"]
    assert kernel["flops"] >= 2 * 8 * 4 * 3
    assert report["weight_bytes"] >= models.WEIGHTS.nbytes
    assert graphweld.json("explain", "dense.onnx")["kernels"][0]["flops"] is None
    assert "*batch FLOP" in graphweld("explain", "dense.onnx").stdout
    assert len(graphweld.json("explain", "dense.onnx", "--disable", "fusion")["kernels"]) > 1


def test_explain_shows_schedules_and_the_tasks_that_a_run_has(graphweld):
    graphweld("compile", models.dense(), "-o", "dense.weld")
    words = ["--batch", 200_000, "--threads", 3]
    for model in ("dense.onnx", "dense.weld"):
        report = graphweld.json("explain", model, *words)
        [kernel] = report["kernels"]
        [timed] = graphweld.json("perf", model, *words, "--kernels", "-n", 1)["kernels"]
        assert report["threads"] == 3
        assert (kernel["schedule"], kernel["tasks"]) == (timed["schedule"], timed["tasks"])
        assert kernel["tasks"] > 1
        text = graphweld("explain", model, *words).stdout
        assert f", {kernel['tasks']} tasks\n  schedule: {kernel['schedule']}\n" in text
    assert graphweld.json("explain", "dense.weld")["kernels"][0]["tasks"] is None


@pytest.mark.parametrize(
    ("stage", "text"), [("graph", "matmul"), ("mlir", "func"), ("asm", ".text")]
)
def test_explain_prints_a_stage(graphweld, stage, text):
    assert text in graphweld("explain", models.dense(), "--emit", stage).stdout


def test_progress_shows_on_a_terminal_and_is_erased(graphweld):
    reader, terminal = pty.openpty()
    words = [graphweld.path, "run", models.copy("f4", [1]), "--fill", "x=1", "--ref", "-o", "o.npz"]
    subprocess.run(words, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    # Reading past the end of a closed terminal is an error.
    with os.fdopen(reader, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while chunk := screen.read(4096):
            shown += chunk
    assert b"importing" in shown
    assert shown.endswith(b"\r\x1b[K")


@pytest.mark.parametrize("command", ["inspect", "compile", "run", "verify", "perf", "explain"])
def test_help_has_examples(graphweld, command):
    assert command in graphweld("--help").stdout
    assert f"Examples:\n  graphweld {command} model" in graphweld(command, "--help").stdout
