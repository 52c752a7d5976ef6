"""What decides a run's random numbers, in Python and in the command."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx_models import Model

import graphweld as gw

FEEDS = {"x0": np.zeros((512, 64), np.float32)}


@pytest.fixture
def model():
    """Its first output has no seed of its own, and its second has one."""
    m = Model()
    x = m.feed(FEEDS["x0"], ["n", 64])
    noisy = m.MatMul(m.Add(x, m.RandomNormalLike(x)), m.weights(64, 64))
    onnx.save(m.proto(noisy, m.RandomUniformLike(x, seed=5.0)), "m.onnx")
    return "m.onnx"


def draw(program):
    return tuple(array.tobytes() for array in program.run(FEEDS).values())


def draws(program, count=3):
    return [draw(program) for _ in range(count)]


def test_a_seed_repeats_each_run_at_any_thread_count(model):
    program = gw.compile(model, random_seed=2**64 - 1, threads=1)
    first = draws(program)
    assert len({output for run in first for output in run}) == 6
    program.save("m.weld")
    assert draws(gw.load("m.weld", random_seed=2**64 - 1, threads=3)) == first
    assert draws(pickle.loads(pickle.dumps(program))) == first
    assert not set(draw(gw.compile(model, random_seed=2))) & set(first[0])


def test_without_a_seed_only_a_node_with_its_own_repeats(model):
    program, cached = gw.compile(model), gw.compile(model)
    unseeded, seeded = zip(*draws(program), *draws(cached), strict=True)
    assert len(set(unseeded)) == 6
    assert len(set(seeded)) == 3
    assert seeded[:3] == seeded[3:]

    forking = multiprocessing.get_context("fork")
    results = forking.Queue()
    child = forking.Process(target=lambda: results.put(draw(program)))
    child.start()
    assert results.get(timeout=60)[0] != draw(program)[0]
    child.join()


def test_concurrent_runs_share_one_count(model):
    program = gw.compile(model, random_seed=0)
    with ThreadPoolExecutor(4) as pool:
        concurrent = set(pool.map(draw, [program] * 24))
    assert concurrent == set(draws(gw.compile(model, random_seed=0), 24))


def test_the_reference_draws_the_same_in_each_run(model):
    programs = [gw.compile(model, random_seed=7, target=target) for target in ("cpu", "reference")]
    for _ in range(2):
        for got, want in zip(*(each.run(FEEDS).values() for each in programs), strict=True):
            np.testing.assert_allclose(got, want, 1e-4, 1e-4)


def test_verify(model):
    assert gw.verify(model, FEEDS, bisect=True).bisect["culprit"] is None
    program = gw.compile(model, random_seed=7)
    first = program.run(FEEDS)
    assert program.verify(FEEDS)
    assert program.verify(FEEDS, expect=first)
    assert not program.verify(FEEDS, expect=first, random_seed=8)
    assert gw.verify(model, FEEDS, int8=True, calibration=[FEEDS], max_drift=0.1)


def test_the_command(model, graphweld):
    graphweld("compile", model, "-o", "m.weld")
    assert [port["name"] for port in graphweld.json("inspect", "m.weld")["inputs"]] == ["x0"]
    np.savez("in.npz", **FEEDS)
    graphweld("run", "m.weld", "--inputs", "in.npz", "--random-seed", 3, "-o", "out.npz")
    with np.load("out.npz") as arrays:
        got = tuple(arrays[port.name].tobytes() for port in gw.load("m.weld").outputs)
    assert got == draw(gw.load("m.weld", random_seed=3))
    graphweld("verify", "m.weld", "--source", model, "--batch", 3)
    assert "--random-seed" in graphweld.error("run", "m.weld", "--random-seed", "x")


@pytest.mark.parametrize("target", ["cpu", "reference"])
def test_the_key_is_no_port(model, target):
    program = gw.compile(model, target=target)
    assert [port.name for port in program.inputs] == ["x0"]
    with pytest.raises(gw.Error, match=r"Its inputs are: 'x0' float32\[n, 64\]$"):
        program.run(FEEDS | {"graphweld.random_key": np.zeros(3, np.uint64)})


def test_refusals(model):
    with pytest.raises(gw.Error, match="random_seed: expected a whole number"):
        gw.compile(model, random_seed=-1)
    proto = onnx.load(model)
    proto.graph.input.add().CopyFrom(proto.graph.input[0])
    proto.graph.input[1].name = "graphweld.random_key"
    with pytest.raises(gw.Error, match="is reserved"):
        gw.compile(proto)
