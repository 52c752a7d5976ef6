import pytest

from bench.ratios import Ratio, median_interval, speedup


# From six samples on, these are the ranks of the sign test's 95% interval.
@pytest.mark.parametrize(
    ("count", "ranks"),
    [(1, (1, 1)), (5, (1, 5)), (8, (1, 8)), (9, (2, 8)), (15, (4, 12)), (100, (40, 61))],
)
def test_interval_ranks(count, ranks):
    assert median_interval(range(count, 0, -1)) == ranks


def test_speedup_pairs_the_rounds():
    # The ratio of the medians would be 3.
    assert speedup(our_ms=[1, 2, 10], their_ms=[6, 4, 15]) == Ratio(2, 1.5, 6)
