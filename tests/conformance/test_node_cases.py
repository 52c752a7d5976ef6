"""Each of ONNX's node tests passes, or is refused for the reason that cases.toml gives."""

import pytest
from node_cases import BOUND, NAMES, REFUSALS, arrays_of, model_of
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
@pytest.mark.parametrize("name", [name for name in NAMES if name not in REFUSALS])
def test_passes(name, target):
    prepared = backend.prepare(model_of(name), target=target, cache=False, threads=1)
    results = prepared.run(arrays_of(name, "input"))
    Runner.assert_similar_outputs(arrays_of(name, "output"), results, RTOL, ATOL)
    assert bool(prepared.bound) == (name in BOUND)


# Only importing refuses a model, and that is the same for every target.
@pytest.mark.parametrize("name", REFUSALS)
def test_is_refused(name):
    with pytest.raises(graphweld.Error, match=REFUSALS[name]["message"]) as refusal:
        backend.prepare(model_of(name), cache=False).run(arrays_of(name, "input"))
    assert not isinstance(refusal.value, graphweld.InternalError)


def test_the_lists_name_only_cases_and_leave_enough():
    assert BOUND | REFUSALS.keys() <= set(NAMES)
    assert not BOUND & REFUSALS.keys()
    assert len(NAMES) - len(REFUSALS) >= 1300


def test_the_operators_page_is_current():
    assert PATH.read_text() == page(), "run `.venv/bin/python tests/conformance/operators_page.py`"
