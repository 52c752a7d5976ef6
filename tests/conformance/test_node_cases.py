"""Each of ONNX's node tests passes, or is refused for the reason that cases.toml gives."""

import pytest
from node_cases import BOUND, MISSTATED, NAMES, PASSING, REFUSALS, arrays_of, model_of
from onnx.backend.test.runner import Runner
from operators_page import PATH, page

import graphweld
from graphweld import backend

# The tolerances of ONNX's own runner.
RTOL, ATOL = 1e-3, 1e-7


@pytest.fixture
def cache_folder():
    """These tests use no compile cache, and so need no folder each."""


@pytest.mark.parametrize("target", ["cpu", "reference"])
@pytest.mark.parametrize("name", PASSING)
def test_passes(name, target):
    prepared = backend.prepare(model_of(name), target=target, cache=False, threads=1)
    results = prepared.run(arrays_of(name, "input"))
    Runner.assert_similar_outputs(arrays_of(name, "output"), results, RTOL, ATOL)
    assert bool(prepared.bound) == (name in BOUND)


@pytest.mark.parametrize("target", ["cpu", "reference"])
@pytest.mark.parametrize("name", MISSTATED)
def test_is_right_where_the_case_is_not(name, target):
    inputs = arrays_of(name, "input")
    right = MISSTATED[name](*inputs)
    results = backend.prepare(model_of(name), target=target, cache=False).run(inputs)
    Runner.assert_similar_outputs(right, results, RTOL, ATOL)
    with pytest.raises(AssertionError):
        Runner.assert_similar_outputs(arrays_of(name, "output"), right, RTOL, ATOL)


# Only importing refuses a model, and that is the same for every target.
@pytest.mark.parametrize("name", REFUSALS)
def test_is_refused(name):
    with pytest.raises(graphweld.Error, match=REFUSALS[name]["message"]) as refusal:
        backend.prepare(model_of(name), cache=False).run(arrays_of(name, "input"))
    assert not isinstance(refusal.value, graphweld.InternalError)


def test_the_lists_name_only_cases_and_leave_enough():
    assert BOUND | REFUSALS.keys() <= set(NAMES)
    assert not BOUND & REFUSALS.keys()
    assert len(PASSING) >= 1480


def test_the_operators_page_is_current():
    assert PATH.read_text() == page(), "run `.venv/bin/python tests/conformance/operators_page.py`"
