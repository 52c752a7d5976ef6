"""Each rule accepts what two right engines may differ by, and refuses a wrong answer."""

import math

import numpy as np
import pytest

from bench.published.rules import DETECTIONS, DRIFT, ELEMENTS, PROBABILITIES, SPECTRUM, WAVEFORM


def agrees(rule, got, want):
    return rule.distance(got, want) <= rule.limit


def detections(order=(0, 1, 2), **changes):
    found = {
        "boxes": np.float32([[0, 0, 50, 60], [10, 20, 90, 80], [10, 20, 90, 80]]),
        "labels": np.int64([3, 3, 7]),
        "scores": np.float32([0.9, 0.500001, 0.5]),
    }
    found |= {name: np.array(values, found[name].dtype) for name, values in changes.items()}
    return {name: array[list(order)] for name, array in found.items()}


def tones(*notes, phase=0):
    """Each note is a frequency, in radians a sample, and a length."""
    return {"sound": np.concatenate([np.sin(step * np.arange(n) + phase) for step, n in notes])}


def test_detections_that_nearly_tie_may_swap():
    assert agrees(DETECTIONS, detections(order=(0, 2, 1)), detections())


@pytest.mark.parametrize(
    "got",
    [
        detections(order=(1, 0, 2)),
        detections(order=(0, 1)),
        detections(order=(0, 1, 1)),
        detections(labels=[3, 3, 8]),
        detections(scores=[0.9, 0.5, 0.49]),
        detections(boxes=[[0, 0, 50, 61], [10, 20, 90, 80], [10, 20, 90, 80]]),
    ],
    ids=["unsorted", "missing", "repeated", "label", "score", "box"],
)
def test_wrong_detections_are_refused(got):
    assert not agrees(DETECTIONS, got, detections())


def test_finding_nothing_proves_nothing():
    assert not agrees(DETECTIONS, detections(order=()), detections(order=()))


def test_a_spectrum_ignores_phase_and_small_changes_of_timing():
    want = tones((0.1, 4000), (0.5, 8000), (0.9, 8000))
    assert agrees(SPECTRUM, tones((0.1, 7000), (0.5, 5500), (0.9, 8000), phase=2), want)
    assert not agrees(WAVEFORM, tones((0.1, 4000), (0.5, 8000), (0.9, 8000), phase=2), want)


def test_a_spectrum_refuses_other_sounds():
    want = tones((0.1, 8000), (0.5, 8000))
    assert not agrees(SPECTRUM, tones((0.5, 8000), (0.1, 8000)), want)
    assert not agrees(SPECTRUM, tones((0.1, 8000), (0.5, 10_000)), want)
    assert not agrees(SPECTRUM, {"sound": want["sound"] / 2}, want)


@pytest.mark.parametrize("rule", [DRIFT, PROBABILITIES, SPECTRUM, WAVEFORM])
def test_one_nan_is_refused(rule):
    want, got = tones((0.1, 4000)), tones((0.1, 4000))
    assert agrees(rule, got, want)
    got["sound"][-1] = np.nan
    assert not agrees(rule, got, want)


def test_only_a_sensitive_rule_follows_onnx_runtimes_own_error():
    assert ELEMENTS.limit_given(0.1) == ELEMENTS.limit
    assert DRIFT.limit_given(0.1) == pytest.approx(0.15)
    assert DRIFT.limit_given(0) == DRIFT.limit
    assert DRIFT.limit_given(math.inf) == DRIFT.limit
