"""What the provider can't run is left to ONNX Runtime, and the two give right values together."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.provider.sessions import (
    assert_agrees,
    model_of,
    normal,
    session,
    shares,
    string_feeds,
    with_strings,
)


def split_session(model, options=None):
    return session(model, options, whole=False, severity=1)


def test_a_string_operator_splits_the_model(capfd):
    ours = split_session(with_strings())
    assert shares(capfd.readouterr().err) == (3, 2)
    assert_agrees(ours, with_strings(), string_feeds(1), string_feeds(5))


def test_threads_share_a_split_session():
    ours = session(with_strings(), {"threads": "2"}, whole=False)
    # Enough rows for a part to put ONNX Runtime's workers to sleep.
    all_feeds = [string_feeds(rows) for rows in (30_000, 3, 20_000)]
    expected = [ours.run(["y"], feeds)[0] for feeds in all_feeds]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda feeds: ours.run(["y"], feeds)[0], all_feeds * 4))
    assert all(map(np.array_equal, results, expected * 4))


def test_a_node_that_fails_to_compile_is_left_with_a_warning(capfd):
    model = model_of("""axis (float[3, 4] x, int64 axis) => (y) {
      before = Tanh (x)
      sums = CumSum (before, axis)
      y = Exp (sums)
    }""")
    ours = split_session(model)
    log = capfd.readouterr().err
    assert shares(log) == (1, 2)
    [warning] = [line for line in log.splitlines() if "graphweld leaves a node" in line]
    assert "[W:" in warning
    assert "CumSum" in warning
    assert_agrees(ours, model, *({"x": normal(3, 4), "axis": np.array(axis)} for axis in (0, 1)))


def test_a_model_that_fails_to_compile_is_left_whole(capfd):
    model = model_of("two (float[3] x) => (y) { t = Tanh (x)\n y = Exp (t) }")
    ours = split_session(model, {"threads": "5000"})
    log = capfd.readouterr().err
    assert "graphweld leaves 2 nodes to ONNX Runtime" in log
    assert "expected from 1 to 4096 threads" in log
    assert_agrees(ours, model, {"x": normal(3)})


def test_a_sequence_stays_on_one_side(capfd):
    model = model_of("""pieces (float[4, 2] x) => (seq(float[1, 2]) rows) {
      t = Tanh (x)
      rows = SplitToSequence (t)
    }""")
    ours = split_session(model)
    assert shares(capfd.readouterr().err) == (1, 1)
    assert_agrees(ours, model, {"x": normal(4, 2)})


def test_a_branch_that_is_left_reads_our_results(capfd):
    model = model_of("""choose (bool flag, float[3] x) => (y) {
      whole = Round (x)
      chosen = If (flag) <
        then_branch = first () => (float[3] a) {
          text = Cast <to = 8> (whole)
          a = Cast <to = 1> (text)
        },
        else_branch = second () => (float[3] b) { b = Neg (whole) }>
      y = Add (chosen, x)
    }""")
    ours = split_session(model)
    assert shares(capfd.readouterr().err) == (1, 2)
    assert_agrees(ours, model, *({"x": normal(3), "flag": np.array(x)} for x in (True, False)))


def test_a_models_own_functions_are_taken():
    model = model_of("""outer (float[3] x) => (y) {
      t = Tanh (x)
      y = local.Twice (t)
    }
    <domain: "local", opset_import: ["" : 21]>
    Twice (a) => (b) { b = Add (a, a) }""")
    assert_agrees(session(model), model, {"x": normal(3)})


@pytest.mark.parametrize("seed", range(6))
def test_random_mixtures_form_no_cycle(seed, capfd):
    random = np.random.default_rng(seed)
    names, lines = ["x", "c"], []
    for number in range(24):
        name, (a, b) = f"v{number}", random.choice(names[-6:], 2)
        if random.random() < 0.2:
            lines += [f"s{number} = Cast <to = 8> ({a})", f"{name} = Cast <to = 7> (s{number})"]
        else:
            lines.append(f"{name} = {random.choice(['Add', 'Sub', 'Max'])} ({a}, {b})")
        names.append(name)
    outputs = ", ".join(f"int64[3] {name}" for name in names[2::3])
    text = "\n".join([f"mixed (int64[3] x) => ({outputs}) {{", *lines, "}"])
    model = model_of(text, c=np.array([1, 2, 3]))
    ours = split_session(model)
    log = capfd.readouterr().err
    assert "[E:" not in log
    assert shares(log)[1] >= 1
    assert_agrees(ours, model, {"x": random.integers(-9, 9, 3)})
