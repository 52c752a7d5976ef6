"""Perplexity, and the interval of its excess over another model's."""

import numpy as np
import pytest

from bench.decoders.scores import Scores, score


def test_each_token_is_scored_by_the_logits_before_it():
    chances = np.array([[0.5, 0.25, 0.25], [0.1, 0.1, 0.8], [0.2, 0.7, 0.1]])  # After each token.
    logits = (np.log(chances) + 500).astype(np.float32)
    scores = score(lambda window: logits[window], np.array([[0, 1, 2], [2, 2, 0]]))
    assert scores.perplexity() == pytest.approx((0.25 * 0.8 * 0.1 * 0.2) ** -0.25, 1e-4)
    assert scores.choices.tolist() == [[0, 2], [1, 1]]
    assert scores.agreement(Scores(scores.surprises, np.array([[0, 2], [1, 0]]))) == 0.75


def test_the_interval_is_of_paired_windows():
    random = np.random.default_rng(0)
    base, choices = random.uniform(0, 9, (400, 5)), np.zeros((400, 5), np.int64)
    gaps = random.normal(0.1, 0.2, (400, 1))
    excess, low, high = Scores(base + gaps, choices).excess(Scores(base, choices))
    assert excess == pytest.approx(np.exp(gaps.mean()) - 1)
    margin = 1.96 * gaps.std() / 400**0.5
    assert np.log1p([low, high]) - gaps.mean() == pytest.approx([-margin, margin], 0.05)
