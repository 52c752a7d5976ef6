"""Tuning through the command and Python. Nothing here depends on which schedule wins."""

import os
import re
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import graphweld as gw
from tests.cli import models

RANDOM = np.random.default_rng(0)
WEIGHTS = {name: RANDOM.standard_normal((96, 96)).astype(np.float32) / 10 for name in "uv"}
X = RANDOM.standard_normal((40, 96)).astype(np.float32)


@pytest.fixture
def model():
    """Two equal kernels."""
    nodes = [
        models.node("MatMul", ["x", "u"], "t", "one"),
        models.node("MatMul", ["t", "v"], "y", "two"),
    ]
    ports = [[models.port(name, "f4", ["rows", 96])] for name in "xy"]
    return models.save("two.onnx", nodes, *ports, **WEIGHTS)


def counts(report):
    """Of candidates that were timed, of kernels, and of candidates that are left."""
    found = re.search(r"timed (\d+) candidates? of (\d+) kernels? .* (\d+) untried", report)
    return tuple(map(int, found.groups()))


def assert_right(y):
    np.testing.assert_allclose(y, X @ WEIGHTS["u"] @ WEIGHTS["v"], atol=1e-4)


def test_a_later_search_goes_on_and_untuned_compiles_stay_the_same(graphweld, model):
    words = ["compile", model, "--batch", 40, "--threads"]
    graphweld(*words, 1, "-o", "before.weld")
    timed, kernels, untried = counts(graphweld(*words, 1, "-o", "t.weld", "--tune", 2).stderr)
    assert kernels == 1
    assert_right(gw.load("t.weld").run({"x": X})["y"])

    assert counts(graphweld(*words, 1, "-o", "t.weld", "--tune", 0).stderr) == (0, 1, untried)
    other_threads = graphweld(*words, 2, "-o", "t.weld", "--tune", 0).stderr
    assert counts(other_threads) == (0, 1, untried + timed)
    graphweld(*words, 1, "-o", "after.weld")
    assert Path("after.weld").read_bytes() == Path("before.weld").read_bytes()


def test_open_sizes_come_from_the_inputs_or_are_typical(graphweld, model):
    np.savez("in.npz", x=X)
    ran = graphweld("run", model, "--inputs", "in.npz", "--tune", 0, "-o", "out.npz")
    assert "open sizes rows=40\n" in ran.stderr
    assert_right(np.load("out.npz")["y"])
    assert "open sizes rows=1\n" in graphweld("compile", model, "--tune", 0, "-o", "o").stderr


def test_tuned_programs_stay_out_of_the_compile_cache(model, cache_folder, capfd):
    assert_right(gw.compile(model, tune=0).run({"x": X})["y"])
    assert not list(cache_folder.glob("*.weld"))
    assert "tuning:" in capfd.readouterr().err
    gw.compile(model)
    assert capfd.readouterr().err == ""
    gw.compile(model, tune=0)
    assert "tuning:" in capfd.readouterr().err


def test_an_interrupt_ends_an_exhaustive_search_and_keeps_its_work(model, cache_folder, capfd):
    def interrupt_after_a_round():
        while not (has_ended.is_set() or list(cache_folder.glob("*.tuned"))):
            time.sleep(0.01)
        if not has_ended.is_set():
            os.kill(os.getpid(), signal.SIGINT)

    has_ended = threading.Event()
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_after_a_round).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            gw.compile(model, batch=40, exhaustive_tune=True)
    finally:
        has_ended.set()
        signal.signal(signal.SIGINT, earlier)
    gw.compile(model, batch=40, tune=0)
    *_, untried = counts(capfd.readouterr().err)
    gw.compile(model, batch=40, tune=0, cache=False)
    assert counts(capfd.readouterr().err)[-1] > untried


def test_refusals(graphweld, model):
    words = ["compile", model, "-o", "m.weld"]
    assert "can't run armv8-a" in graphweld.error(*words, "--arch", "armv8-a", "--tune", 1)
    assert "--tune: expected a number" in graphweld.error(*words, "--tune", "nan")
    assert "excludes" in graphweld.error(*words, "--tune", 1, "--exhaustive-tune")
    graphweld(*words)
    assert "already compiled" in graphweld.error("explain", "m.weld", "--tune", 1)
    for seconds in (-1, True, "60", float("nan")):
        with pytest.raises(gw.Error, match="tune: expected a number"):
            gw.compile(model, tune=seconds)
    with pytest.raises(gw.Error, match="no use for tune"):
        gw.compile(model, tune=1, exhaustive_tune=True)
