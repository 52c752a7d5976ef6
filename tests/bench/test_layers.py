import multiprocessing
import shutil
from collections import Counter

import numpy as np
import onnx
import pytest

from bench.engines import ONNX_RUNTIME, OURS
from bench.layers import runner
from bench.layers.cases import CASES
from bench.layers.draw import DECK, Layer, draw, draw_from, family_of, named_case
from bench.layers.families import FAMILIES
from bench.layers.measure import take_short_turns
from bench.layers.net import Dynamic
from bench.layers.results import Result, family_table, summary, worst_table
from bench.layers.runner import Job, measure_all
from bench.page import fill_blocks
from bench.process import ROOT


def assert_is_well_posed(layer):
    assert layer.refusals == 0
    assert all(array.size and np.isfinite(array).all() for array in layer.expected.values())
    sizes = {}
    for value in onnx.load_from_string(layer.model).graph.input:
        shape = layer.inputs[value.name].shape
        for axis, size in zip(value.type.tensor_type.shape.dim, shape, strict=True):
            if axis.dim_param:
                assert sizes.setdefault(axis.dim_param, size) == size


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_runs_in_onnx_runtime(family):
    for seed in "abc":
        assert_is_well_posed(draw_from(FAMILIES[family][1], seed))


@pytest.mark.parametrize("name", CASES)
def test_each_case_runs_in_onnx_runtime(name):
    assert_is_well_posed(named_case(name))


def test_a_seed_and_a_number_decide_a_layer():
    first = [draw(3, number) for number in range(6)]
    for number in reversed(range(6)):
        again = draw(3, number)
        assert again.model == first[number].model != draw(4, number).model
        np.testing.assert_equal(again.inputs, first[number].inputs)


def test_every_run_has_the_same_mixture():
    assert len(DECK) <= 250
    dealt = Counter(family_of(5, number) for number in range(2 * len(DECK)))
    assert dealt == {name: 2 * count for name, (count, _) in FAMILIES.items()}


def test_a_refused_draw_is_replaced_and_counted():
    widths = iter([4, 5, 3])

    def build(net):
        return net.node(
            "Gemm", net.floats([Dynamic("n", 2), 3]), net.weights(next(widths), 7), alpha=2.0
        )

    layer = draw_from(build, "seed")
    assert (layer.refusals, layer.description) == (2, "Gemm (n:2,3) const(3,7) alpha:2")


def test_only_requantised_outputs_may_be_a_step_off():
    def fault(got, want, dtype, steps):
        layer = Layer("", b"", {}, {"y": np.array(want, dtype)}, steps, 0)
        return layer.fault({"y": np.array(got, dtype)})

    assert not fault([4, 6], [5, 5], np.uint8, 1)
    assert fault([4, 6], [5, 5], np.uint8, 0) == "output y is off by 1"
    assert fault([255], [0], np.uint8, 1) == "output y is off by 255"
    assert not fault([1.001], [1], np.float32, 0)
    assert fault([1.01], [1], np.float32, 1) == "output y has an error of 5.0e-03"
    assert fault([[1]], [1], np.float32, 0) == "output y is float32(1, 1), not float32(1,)"


def test_turns_alternate_and_are_equally_long():
    turns = []

    def timer(name, ms):
        return lambda runs: turns.append((name, runs)) or ms

    rounds_ms = take_short_turns({"a": timer("a", 0.5), "b": timer("b", 0.125)})
    assert rounds_ms == {"a": [0.5] * 7, "b": [0.125] * 7}
    assert turns[2:6] == [("a", 4), ("b", 16), ("b", 16), ("a", 4)]


def test_the_summary_counts_a_failure_against_the_share():
    def timed(name, family, ratio):
        return Result(
            name, family, rounds_ms={OURS: [1, 2, 1], ONNX_RUNTIME: [ratio, 2 * ratio, 99]}
        )

    results = [timed("0", "conv", 8), timed("1", "conv", 0.5), timed("2", "pad", 0.9)]
    results.append(Result("3", "pad", refusals=2, failure="wrong"))
    assert summary(results).splitlines() == [
        "- The geometric mean of 3 speed-ups is 1.53x, and the least is 0.50x.",
        "- 2 of 4 layers (50.0%) are at 0.9x or more.",
        "- Layers that were wrong or failed: 1.",
        "- Draws that ONNX Runtime refused, and that were replaced: 2.",
    ]
    assert family_table(results).splitlines()[2:] == [
        "| pad | 1 | 0.90x | 0.90x |",
        "| conv | 2 | 2.00x | 0.50x |",
    ]
    rows = [line.split(" | ")[:2] for line in worst_table(results, 2).splitlines()[2:]]
    assert rows == [["| 3", "wrong"], ["| 1", "0.50x"], ["| 2", "0.90x"]]


def test_a_number_chooses_one_layer_and_a_word_chooses_by_description():
    job = Job(0, 1, ["3", "Pad"], None)
    layers = [("3", "Relu"), ("31", "Relu (3)"), ("4", "Pad (8)")]
    assert [job.chooses(Result(name, "", text)) for name, text in layers] == [True, False, True]


def test_a_crash_loses_only_its_own_layer(monkeypatch):
    def kill_the_child_once(self, timeout):
        monkeypatch.undo()
        [child] = set(multiprocessing.active_children()) - others
        child.kill()
        return True

    others = set(multiprocessing.active_children())
    monkeypatch.setattr(runner.Connection, "poll", kill_the_child_once)
    lost, measured = measure_all(Job(0, 1, [], None), ["col2im", "cumsum-down"])
    assert (lost.name, lost.failure) == ("col2im", "failed: ended with status -9")
    assert (measured.name, measured.failure) == ("cumsum-down", "")


def test_the_page_has_a_place_for_each_table(tmp_path):
    page = tmp_path / "page.md"
    shutil.copy(ROOT / "docs/performance.md", page)
    fill_blocks(page, dict.fromkeys(["layers", "cases", "published"], "The figures."))
    assert page.read_text().count("\nThe figures.\n") == 3
