from bench.engines import ONNX_RUNTIME, OURS
from bench.published.results import Comparison, speed_table, summary
from bench.published.rules import ELEMENTS


def timed(*their_ms):
    rounds_ms = {OURS: [1.0] * len(their_ms), ONNX_RUNTIME: list(their_ms)}
    return Comparison(ELEMENTS, 2.5, 1e-3, 1e-6, 0, rounds_ms)


MODELS = {
    "a": {"a-short": timed(1, 2, 3), "a-long": timed(8)},
    "b": {"b-only": timed(1)},
    "c": {"c-right": timed(50), "c-wrong": Comparison(ELEMENTS, 1, 1e-3, 1, 0, {})},
    "d": {"d": None},
}


def test_each_model_that_passed_counts_once():
    assert summary(MODELS).splitlines() == [
        "- The geometric mean over 2 models is 2.00x.",
        "- The least is that of b, 1.00x.",
        "- These were wrong or failed, and are left out: c, d.",
    ]


def test_each_input_has_a_row():
    rows = speed_table(MODELS).splitlines()[2:]
    assert rows[0] == "| a-short | 2.5 | 1 | 2 | 2.00x (1.00-3.00) |"
    assert rows[4:] == ["| c-wrong | 1.0 | wrong |  |  |", "| d | failed |  |  |  |"]
