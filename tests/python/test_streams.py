"""Streams against ONNX Runtime, to which each state is fed back by hand."""

import copy
import pickle
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import Model, assert_same, ints

import graphweld as gw
from graphweld import _native
from tests.conftest import Command
from tests.python import stateful_models as models
from tests.python.stateful_models import ByHand

# They pass the first capacity and the next.
STEPS = [3, 1, 1, 14, 1, 20, 1]


def compiled(model, **options):
    return gw.compile(model.proto, state=model.pairs, **options)


def assert_close(got, want):
    if next(iter(want.values())).dtype != np.float16:
        assert_same(got, want)
        return
    for name, array in want.items():  # ONNX Runtime rounds each step to 16 bits.
        np.testing.assert_allclose(got[name], array, 1e-2, 1e-2)


class Pair:
    """A stream and its twin by hand, which must agree on each step."""

    def __init__(self, model, batch=1, **options):
        self.model, self.batch, self.past = model, batch, 0
        self.program = compiled(model, **options)
        self.stream, self.peer = self.program.stream(), ByHand(model, batch)
        self.random = np.random.default_rng(0)

    def feeds(self, count):
        return self.model.feeds(self.random, self.batch, self.past, count)

    def step(self, *counts, **more):
        for count in counts:
            feeds = self.feeds(count) | more
            assert_close(self.stream.run(feeds), self.peer.run(feeds))
            self.past += count
        assert_close({name: self.stream.get(name) for name in self.model.pairs}, self.peer.state)


@pytest.mark.parametrize("make", models.ALL)
def test_a_stream_gives_what_feeding_back_does(make):
    pair = Pair(model := make(), batch=1 if make is models.group_query else 2)
    assert [port.name for port in pair.program.states] == list(model.pairs)
    ports = {port.name for port in (*pair.program.inputs, *pair.program.outputs)}
    assert not ports & {*model.pairs, *model.pairs.values()}
    pair.step(*STEPS)
    assert pair.stream.length == (41 if model.grows else 5 if make is models.sliding else 0)
    pair.stream.reset()
    pair.batch, pair.past, pair.peer = 3, 0, ByHand(model, 3)
    pair.step(2, 1)


@pytest.mark.parametrize("make", [*models.GROWING, models.tensor_scatter])
def test_no_kernel_but_attention_goes_through_a_long_cache(make):
    model = make(100_000) if make is models.tensor_scatter else make()
    feeds = model.feeds(np.random.default_rng(0), 1, 100_000 * model.grows, 1)
    shape = [100_000 if size == 0 else size for size in model.first(1)]
    np.savez("in.npz", **feeds, **{name: np.ones(shape, model.dtype) for name in model.pairs})
    onnx.save(model.proto, "model.onnx")
    pairs = ",".join(map("=".join, model.pairs.items()))
    words = ["perf", "model.onnx", "--state", pairs, "--inputs", "in.npz", "--kernels", "-n", 1]
    top = Command().json(*words)["kernels"]
    kernels = [inner for kernel in top for inner in kernel.get("kernels", [kernel])]
    assert any(kernel["kind"] == "scatter" for kernel in kernels)
    long = {kernel["kind"] for kernel in kernels if kernel["bytes"] > 1_000_000}
    assert long == {"reduce" if make is models.time_first else "split_attention"}


@pytest.mark.parametrize("make", models.GROWING)
def test_rewinding_and_copying(make):
    pair = Pair(make())
    pair.step(4, 1)
    earlier, twin = dict(pair.peer.state), pair.stream.copy()
    pair.step(30, 1)
    pair.stream.rewind(5)
    for stream in (pair.stream, copy.copy(twin), twin):
        pair.stream, pair.peer.state, pair.past = stream, dict(earlier), 5
        assert stream.length == 5
        pair.step(1, 2)
    with pytest.raises(
        gw.Error, match="can't rewind to 9: expected from 0 to the stream's length, 8"
    ):
        pair.stream.rewind(9)
    pair.step(1)


@pytest.mark.parametrize("make", [models.lstm, models.sliding, models.tensor_scatter])
def test_what_is_overwritten_can_be_copied_but_not_rewound(make):
    pair = Pair(make())
    pair.step(2)
    with pytest.raises(gw.Error, match="each run overwrites the state 'x1'"):
        pair.stream.rewind(0)
    twin = pair.stream.copy()
    pair.stream.run(pair.feeds(3))
    pair.stream = twin
    pair.step(1)


@pytest.mark.parametrize("make", models.ALL)
def test_reordering_picks_rows_of_the_batch(make):
    pair = Pair(model := make(), batch=2)
    pair.step(3, 1)
    axis = model.first(2).index(2) if make is not models.stacked else 1
    for rows in ([1, 0], [0, 1, 1], [2]):
        pair.stream.reorder(np.array(rows))
        pair.peer.state = {name: x.take(rows, axis) for name, x in pair.peer.state.items()}
        pair.batch = len(rows)
        pair.step(1)
    with pytest.raises(gw.Error, match="can't pick row 1: the batch of the state 'x1' has 1"):
        pair.stream.reorder([0, 1])
    pair.step(1)


def test_a_fixed_batch_is_reordered_too():
    pair = Pair(models.lstm(), batch=3, dims={"batch": 3})
    pair.step(2)
    pair.stream.reorder([2, 2, 0])
    pair.peer.state = {name: x[:, [2, 2, 0]] for name, x in pair.peer.state.items()}
    pair.step(1)
    with pytest.raises(gw.Error, match="none of its fixed axes could be such a batch"):
        pair.stream.reorder([0, 1])


@pytest.mark.parametrize("make", [models.concat, models.stacked])
def test_no_other_axis_is_taken_for_a_fixed_batch(make):
    pair = Pair(make(), dims={"batch": 1})
    pair.step(2)
    with pytest.raises(gw.Error, match="none of its fixed axes could be such a batch"):
        pair.stream.reorder([0, 0])
    pair.step(1)


def test_heads_that_share_the_batch_axis_move_with_their_item():
    model = onnx_text("""(float[batch, 2, 3] x, float[lines, 3] h) => (float[lines, 3] next) {
        flat = Flatten<axis=2>(x)
        all = Concat<axis=1>(flat, h)
        cut = Constant<value_ints=[3, 3]>()
        next, old = Split<axis=1>(all, cut) }""")
    x = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    stream = gw.compile(model, state={"h": "next"}).stream()
    stream.run({"x": x})
    stream.reorder([1, 1, 0])
    np.testing.assert_array_equal(stream.get("h"), x[[1, 1, 0]].reshape(6, 3))


def test_rows_that_were_rewound_dont_come_back():
    pair = Pair(models.group_query())
    pair.step(3)
    pair.stream.run(pair.feeds(6))
    pair.stream.rewind(3)
    with pytest.raises(gw.Error, match="length of 10, but its 3 rows and the fresh ones make 4"):
        pair.stream.run(pair.model.feeds(pair.random, 1, 9, 1))
    pair.step(1)


def test_a_state_that_a_branch_adds_to_cant_be_rewound():
    model = onnx_text("""(bool[1] adds, float[n] x, float[n] h) => (float[m] next) {
        next = If(adds) <
            then_branch = more () => (float[n] sum) { sum = Add(h, x) },
            else_branch = same () => (float[0] none) { none = Constant<value=float[0] {}>() }> }""")
    stream = gw.compile(model, state={"h": "next"}).stream()
    stream.run({"adds": np.array([True]), "x": np.ones(2, np.float32)})
    with pytest.raises(gw.Error, match="each run overwrites the state 'h'"):
        stream.rewind(0)


@pytest.mark.parametrize("make", models.ALL)
def test_a_run_that_fails_leaves_the_state(make):
    pair = Pair(models.failing_late(make()))
    for count in (3, 1, 20):
        # Where the caller says at which row to write, this overwrites the oldest.
        overwriting = pair.model.feeds(pair.random, 1, 0, count)
        for feeds in (pair.feeds(count), overwriting):
            with pytest.raises(gw.Error, match="out of range"):
                pair.stream.run(feeds | {"index": ints(2)})
        pair.step(count, index=ints(1))


def test_a_run_that_is_cancelled_leaves_the_state():
    pair = Pair(models.concat())
    pair.step(3)
    with pytest.raises(gw.Error, match="cancelled"):
        _native.watch(lambda: pair.stream.run(pair.feeds(2)), bytearray([1]), None)
    pair.step(1)


def test_items_of_a_batch_may_differ_in_length():
    pair = Pair(models.group_query(), batch=2)
    pair.stream.run(pair.feeds(9) | {"x0": np.full((2, 9, 160), np.nan, np.float32)})
    pair.stream.rewind(0)
    for count, lengths in [(5, [5, 2]), (1, [6, 3]), (1, [7, 4])]:
        feeds = pair.feeds(count) | {"x3": np.array(lengths, np.int32) - 1}
        [got], [want] = pair.stream.run(feeds).values(), pair.peer.run(feeds).values()
        np.testing.assert_allclose(got[0], want[0], 2e-5, 2e-5)
        np.testing.assert_allclose(got[1, :2], want[1, :2], 2e-5, 2e-5)
        pair.past += count


@pytest.mark.parametrize(
    "make",
    [
        models.concat,
        models.group_query,
        models.merged_with_dummy,
        models.stacked,
        models.time_first,
    ],
)
@pytest.mark.parametrize(("state_type", "step"), [("fp16", 2**-11), ("int8", 0.5 / 127)])
def test_a_smaller_state_keeps_the_nearest_numbers(make, state_type, step):
    pair = Pair(model := make(), state_type=state_type)
    for count in STEPS:
        feeds = pair.feeds(count)
        [got], [want] = pair.stream.run(feeds).values(), pair.peer.run(feeds).values()
        assert np.linalg.norm(got - want) < 6 * step * np.linalg.norm(want)
        pair.past += count
    name = next(iter(model.pairs))
    kept, exact = pair.stream.get(name), pair.peer.state[name]
    errors = abs(kept - exact) / abs(exact).max(-1, keepdims=True)
    assert step / 4 < errors.max() <= step * 1.001
    other = pair.program.stream()
    other.set(name, exact)
    np.testing.assert_allclose(other.get(name), kept, atol=2.01 * step * abs(exact).max())
    assert np.mean(np.isclose(other.get(name), kept, 1e-5)) > 0.99


@pytest.mark.parametrize("make", [models.concat, models.lstm])
def test_a_state_can_be_set(make):
    pair = Pair(model := make(), batch=2)
    pair.peer.run(pair.feeds(6))
    for name, array in pair.peer.state.items():
        pair.stream.set(name, np.asfortranarray(array))
    pair.past = 6
    pair.step(1, 20)
    with pytest.raises(gw.Error, match=r"state 'x1': expected float32\[.*but found float32\[3\]"):
        pair.stream.set("x1", np.zeros(3, np.float32))
    with pytest.raises(gw.Error, match=r"no state named 'y'\. Its states are: 'x1'"):
        pair.stream.get("y")
    with pytest.raises(gw.Error, match=r"'batch' is 1 in input 'x0'.*but 2 in state 'x1'"):
        pair.stream.run(model.feeds(pair.random, 1, pair.past, 1))
    pair.step(1)


@pytest.mark.parametrize("count", [1, 3, 40])
def test_a_long_cache_gives_the_same_bits_on_any_number_of_threads(count):
    model, results = models.group_query(), []
    for threads in (1, 2, 5):
        pair = Pair(model, threads=threads)
        pair.step(1100)
        results.append(pair.stream.run(feeds := pair.feeds(count)))
    assert_same(results[0], pair.peer.run(feeds))
    for name, array in results[0].items():
        assert all(array.tobytes() == other[name].tobytes() for other in results)


def test_streams_of_one_program_run_on_many_threads():
    model = models.concat()
    program = compiled(model)

    def outputs(seed):
        stream, random = program.stream(), np.random.default_rng(seed)
        return [stream.run(model.feeds(random, 1, 0, count)) for count in STEPS * 3]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(outputs, range(8))), list(map(outputs, range(8))))


def test_two_threads_cannot_use_one_stream_at_once():
    model = models.concat()
    stream, refusals = compiled(model).stream(), []

    def interrupt():
        try:
            stream.reset()
        except gw.Error as error:
            refusals.append(str(error))

    class Interrupting:
        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, **keywords):
            (thread := threading.Thread(target=interrupt)).start()
            thread.join()
            return np.ones((1, 2, 4, 16), np.float32).__dlpack__(**keywords)

    stream.set("x1", Interrupting())
    assert stream.length == 4
    assert "in use by another call" in refusals[0]


def test_a_saved_or_pickled_program_keeps_its_state():
    pair = Pair(model := models.merged_with_dummy())
    pair.program.save("model.weld")
    for program in (gw.load("model.weld"), pickle.loads(pickle.dumps(pair.program))):
        pair.stream, pair.peer, pair.past = program.stream(), ByHand(model, 1), 0
        pair.step(2, 1)
        with pytest.raises(gw.Error, match=r"has state, so run it through a stream"):
            program.run(pair.feeds(1))


def test_a_stream_goes_on_when_the_model_is_compiled_again():
    """Sizes of one name are assumed equal, until a feed broadcasts one of them."""
    m = Model()
    x, y = m.floats(1, 3, sizes=[1, "n"]), m.floats(1, 3, sizes=[1, "n"])
    past = m.floats(1, 0, sizes=[1, "past"])
    present = m.Concat(past, m.Add(x, y), axis=1)
    stream = gw.compile(m.proto(m.ReduceSum(present), present), state={past: present}).stream()
    ones = np.ones((1, 3), np.float32)
    for other in (ones, 2 * ones[:, :1], ones):
        [total] = stream.run({x: ones, y: other}).values()
    assert (total.item(), stream.get(past).tolist()) == (21, [[2, 2, 2, 3, 3, 3, 2, 2, 2]])


def test_a_fixed_state_takes_no_more_memory_as_it_runs():
    model = models.lstm()
    stream = compiled(model, threads=1).stream()
    feeds = model.feeds(np.random.default_rng(0), 1, 0, 1)

    def resident_bytes_after(steps):
        for _ in range(steps):
            stream.run(feeds)
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    before = resident_bytes_after(1000)
    assert resident_bytes_after(100_000) - before < 1 << 19


@pytest.mark.parametrize(
    ("past", "present"),
    [
        ("past_key_values.0.key", "present.0.key"),
        ("past_key_values.0.key", "present_key_values.0.key"),
        ("past.0.key", "present.0.key"),
        ("past_key_0", "present_key_0"),
        ("past", "present"),
    ],
)
def test_auto_pairs_the_usual_names(past, present):
    model = onnx_text(f"""(float[1] x, float[n] "{past}", float[1] pasture)
        => (float[m] "{present}", float[1] presenture) {{
        "{present}" = Concat<axis=0>("{past}", x)
        presenture = Neg(pasture) }}""")
    assert [port.name for port in gw.compile(model, state="auto").states] == [past]
    assert len(gw.compile(model, state="auto", outputs=["presenture"]).states) == 1


def onnx_text(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> model {graph}')


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": {"z": "same"}}, "no input named 'z'. Its inputs are: 'x', 'h'"),
        ({"state": {"h": "z"}}, "no output named 'z'"),
        ({"state": {"h": "whole"}}, r"'whole' is int64\[2\], so it can't be fed to the input 'h'"),
        ({"state": {"h": "sum"}}, r"'sum' is float32\[\], so it can't be fed"),
        ({"state": {"h": "longer"}}, r"'longer' has the shape \[n \+ 2\], so it can't be fed"),
        ({"state": {"h": "same", "x": "same"}}, "the output 'same' is in two pairs"),
        ({"state": "auto"}, "so name the pairs yourself"),
        ({"state": ["h"]}, "state: expected 'auto' or"),
        ({"state_type": "fp16"}, "no use without state"),
        ({"state": {"h": "same"}, "state_type": "fp16"}, "for states that grow in place"),
        ({"state": {"h": "same"}, "state_type": "fp8"}, "expected fp16 or int8"),
        ({"last": ["z"]}, "last: there is no output named 'z'"),
        ({"last": ["same"]}, "no position along a second axis"),
    ],
)
def test_options_that_do_not_suit_the_model_are_named(options, message):
    model = onnx_text("""(float[n] x, float[2] h)
        => (float[2] same, int64[2] whole, float sum, float[m] longer) {
        same = Neg(h)
        whole = Cast<to=7>(h)
        sum = ReduceSum<keepdims=0>(h)
        longer = Concat<axis=0>(h, x) }""")
    with pytest.raises(gw.Error, match=message):
        gw.compile(model, **options)


def test_an_output_that_turns_out_not_to_fit_is_refused():
    model = onnx_text("""(float[n] x, float[2] h) => (float[n] next, float[2] y) {
        next = Neg(x)
        y = Neg(h) }""")
    stream = gw.compile(model, state={"h": "next"}).stream()
    stream.run({"x": np.float32([1, 2])})
    with pytest.raises(gw.Error, match=r"state 'h': it is \[2\], but the output 'next' is \[3\]"):
        stream.run({"x": np.float32([1, 2, 3])})
    assert stream.run({"x": np.float32([0, 0])})["y"].tolist() == [1, 2]


@pytest.mark.parametrize("make", [models.concat, models.multi_head, models.lstm])
def test_verify_and_tuning_take_a_model_with_state(make):
    pair = Pair(model := make(), tune=0.2)
    pair.step(4)
    feeds = pair.feeds(2) | pair.peer.state
    assert gw.verify(model.proto, feeds, state=model.pairs).passed
    assert pair.program.verify(feeds, source=model.proto).passed
    assert not pair.program.verify(
        feeds, expect={name: x + 1 for name, x in pair.peer.run(pair.feeds(2)).items()}
    ).passed
