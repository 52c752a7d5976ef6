"""Random ONNX models agree with ONNX Runtime, and the means of showing that work."""

import os
import signal
import time

import numpy as np
import onnx
import pytest

import graphweld
from tests.random_onnx import campaign, generator, oracle, trial
from tests.random_onnx.builder import Builder
from tests.random_onnx.shrink import shrink
from tests.random_onnx.values import MisfitError
from tests.random_onnx.worker import DiedError, Worker

SEEDS = range(36)


@pytest.fixture(scope="module")
def worker():
    with Worker() as process:
        yield process


@pytest.fixture(scope="module")
def cases(worker):
    return [trial.draw(worker, seed)[0] for seed in SEEDS]


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def operators_of(case):
    return [node.op_type for node in nodes_of(case.model.graph) if node.op_type != "Constant"]


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_onnx_runtime(worker, cases, seed):
    failure = trial.check(worker, cases[seed])
    assert not failure, f"make fuzz-onnx GRAPHS=1 SEED={seed} OPTIONS=--shrink"


def test_graphs_are_varied(cases):
    assert all(20 <= len(operators_of(case)) <= 100 for case in cases)
    operators = {operator for case in cases for operator in operators_of(case)}
    assert {"Conv", "If", "Loop", "MatMul", "NonZero", "Resize", "SequenceInsert"} <= operators
    fed = [array for case in cases for feeds in case.feeds() for array in feeds.values()]
    assert {0, 1} <= {size for array in fed for size in array.shape}


def test_a_seed_gives_the_same_model_in_any_process(cases):
    assert trial.draw(lambda function, *words: function(*words), 0)[0].model == cases[0].model


def test_rounding_is_followed():
    b = Builder(0, 1)
    x = b.feed([np.full(50, 0.25, np.float32)])
    assert b.Mul(b.Relu(x), 0.5).exact
    assert not b.Mul(x, 0.3).exact
    nothing = b.Sub(b.Tanh(x), b.Tanh(x))
    with pytest.raises(MisfitError):
        b.Mul(nothing, 1000.0)


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda array: array, None),
        (lambda array: array + np.float32(0.01), "wrong value"),
        (lambda array: array * np.float32("nan"), "wrong value"),
        (lambda array: array[None], "wrong shape"),
        (lambda array: array.astype(np.float64), "wrong type"),
    ],
)
def test_a_fault_in_the_last_run_is_found(monkeypatch, spoil, kind):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> g (float[n] x) => (float[n] y) { y = Neg(x) }'
    )
    runs = [{"x": np.ones(size, np.float32)} for size in (1, 2, 3)]
    run = graphweld.Program.run

    def spoilt(program, feeds):
        y = run(program, feeds)["y"]
        return {"y": spoil(y) if len(y) == 3 else y}

    monkeypatch.setattr(graphweld.Program, "run", spoilt)
    failure = trial.compare(generator.Case(model, runs))
    assert (failure and failure.kind) == kind


def test_shrinking_leaves_the_node_at_fault(cases, tmp_path):
    def has_conv(case):
        case.expected()
        return any(node.op_type == "Conv" for node in case.model.graph.node)

    small = shrink(max(filter(has_conv, cases), key=lambda case: len(case.runs[0])), has_conv)
    assert operators_of(small) == ["Conv"]
    small.save(tmp_path)
    feeds = dict(np.load(tmp_path / "inputs0.npz"))
    [[got]] = oracle.run_model(onnx.load(tmp_path / "model.onnx"), [feeds])
    [want] = np.load(tmp_path / "expected0.npz").values()
    np.testing.assert_array_equal(got, want)


def test_a_worker_outlives_a_crash_and_a_hang():
    with Worker() as worker:
        with pytest.raises(DiedError, match="crash: SIGKILL"):
            worker(signal.raise_signal, signal.SIGKILL)
        first = worker(os.getpid)
        worker.seconds = 0.01
        with pytest.raises(DiedError, match="hang"):
            worker(time.sleep, 600)
        worker.seconds = 120
        assert worker(os.getpid) != first


def test_a_campaign_groups_and_saves_failures(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(trial, "check", lambda *_: trial.Failure("one kind", "its detail"))
    assert campaign.main(["5", "2", "--jobs=1", f"--save={tmp_path}"]) == 1
    assert "2 x one kind\n  seeds: 5 6\n  seed 5: its detail" in capsys.readouterr().out
    assert (tmp_path / "6/model.onnx").exists()
