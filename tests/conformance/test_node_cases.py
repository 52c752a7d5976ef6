"""Each of ONNX's node tests passes, or is refused for the reason that cases.toml gives."""

import copy

import numpy as np
import pytest
from node_cases import (
    BOUND,
    CASES,
    DRAWN,
    INEXACT,
    LISTED,
    MISSTATED,
    NAMES,
    PASSING,
    REFUSALS,
    arrays_of,
    model_of,
)
from onnx import TensorProto, ValueInfoProto, helper
from onnx.backend.test.runner import Runner
from onnx_models import peer_results
from operators_page import PATH, page

import graphweld
from graphweld import backend

# The default tolerances of ONNX's own runner.
RTOL, ATOL = 1e-3, 1e-7


def inverse_dft(name):
    x, *axis = arrays_of(name, "input")
    signal = x[..., 0].astype(np.float64) + 1j * x[..., 1]
    result = np.fft.ifft(signal, axis=int(axis[0]) if axis else 1)
    return [np.stack([result.real, result.imag], axis=-1).astype(np.float32)]


def onnx_runtime(name):
    """ONNX Runtime can't hand back a type that NumPy lacks, so the result comes as float64."""
    model = copy.deepcopy(model_of(name))
    [port], [stated] = model.graph.output, arrays_of(name, "output")
    model.graph.node.append(helper.make_node("Cast", [port.name], ["wide"], to=TensorProto.DOUBLE))
    port.CopyFrom(ValueInfoProto(name="wide"))
    feeds = dict(zip([x.name for x in model.graph.input], arrays_of(name, "input"), strict=True))
    return [peer_results(model, feeds)["wide"].astype(stated.dtype)]


def wrapping_cast(name):
    x, [stated] = arrays_of(name, "input")[0], arrays_of(name, "output")
    return [x.astype(np.int64).astype(stated.dtype)]


ORACLES = {oracle.__name__: oracle for oracle in (inverse_dft, onnx_runtime, wrapping_cast)}


def assert_passes(name, results):
    case = CASES[name]
    Runner.assert_similar_outputs(arrays_of(name, "output"), results, case.rtol, case.atol)


@pytest.fixture
def cache_folder():
    """These tests use no compile cache, and so need no folder each."""


@pytest.mark.parametrize("target", ["cpu", "reference"])
@pytest.mark.parametrize("name", PASSING)
def test_passes(name, target):
    prepared = backend.prepare(model_of(name), target=target, cache=False, threads=1)
    assert_passes(name, prepared.run(arrays_of(name, "input")))
    assert bool(prepared.bound) == (name in BOUND)


@pytest.mark.parametrize("target", ["cpu", "reference"])
@pytest.mark.parametrize("name", MISSTATED)
def test_is_right_where_the_case_is_not(name, target):
    inputs = arrays_of(name, "input")
    right = ORACLES[MISSTATED[name]["oracle"]](name)
    results = backend.prepare(model_of(name), target=target, cache=False).run(inputs)
    Runner.assert_similar_outputs(right, results, RTOL, ATOL)
    with pytest.raises(AssertionError):
        assert_passes(name, right)


@pytest.mark.parametrize("name", INEXACT)
def test_passes_in_f64_and_is_near_in_f32(name):
    def results(target):
        prepared = backend.prepare(model_of(name), target=target, cache=False)
        return prepared.run(arrays_of(name, "input"))

    assert_passes(name, results("reference"))
    error = INEXACT[name]["error"]
    Runner.assert_similar_outputs(arrays_of(name, "output"), results("cpu"), RTOL, error)


@pytest.mark.parametrize("name", DRAWN)
def test_draws_only_what_may_be_drawn(name):
    inputs, stated = arrays_of(name, "input"), arrays_of(name, "output")
    results = backend.prepare(model_of(name), cache=False, random_seed=1).run(inputs)
    assert [(x.dtype, x.shape) for x in results] == [(x.dtype, x.shape) for x in stated]
    is_kept = results[0] != 0
    assert 0 < is_kept.mean() < 1
    kept = 1 if name.startswith("bernoulli") else (inputs[0] / (1 - inputs[1]))[is_kept]
    np.testing.assert_allclose(results[0][is_kept], kept, RTOL)
    assert all((mask == is_kept).all() for mask in results[1:])


# Only importing refuses a model, and that is the same for every target.
@pytest.mark.parametrize("name", REFUSALS)
def test_is_refused(name):
    with pytest.raises(graphweld.Error, match=REFUSALS[name]["message"]) as refusal:
        backend.prepare(model_of(name), cache=False).run(arrays_of(name, "input"))
    assert not isinstance(refusal.value, graphweld.InternalError)


def test_the_lists_name_only_cases_and_leave_enough():
    assert BOUND | LISTED.keys() <= set(NAMES)
    assert not BOUND & REFUSALS.keys()
    assert len(PASSING) >= 1900


def test_the_operators_page_is_current():
    assert PATH.read_text() == page(), "run `.venv/bin/python tests/conformance/operators_page.py`"
