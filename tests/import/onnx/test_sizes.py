"""Size names are hints, and ranks may be guesses. One program must serve every run."""

import pickle

import numpy as np
import onnx
import pytest
from onnx_models import TARGETS, Model, assert_same, ints, peer_results, results, run

import graphweld as gw


def drawn(*shapes):
    random = np.random.default_rng(len(shapes[0]))
    return {f"x{i}": random.standard_normal(s).astype(np.float32) for i, s in enumerate(shapes)}


def inputs(m, *declared):
    return [m.floats(*[1] * len(sizes), sizes=sizes) for sizes in declared]


def unranked(m):
    name = m.floats(1)
    m.inputs[-1].type.tensor_type.ClearField("shape")
    return name


def agrees(proto, runs, **options):
    program = gw.compile(proto, **options)
    for feeds in runs:
        assert_same(program.run(feeds), peer_results(proto, feeds))
    return program


def saved(program, folder):
    program.save(folder / "model.weld")
    return gw.load(folder / "model.weld")


@pytest.mark.parametrize("name", ["?", "None", "-1", "size"])
def test_one_name_may_stand_for_two_sizes(name, tmp_path):
    m = Model()
    proto = m.proto(m.Relu(*inputs(m, [name, name])))
    program = saved(gw.compile(proto), tmp_path)
    assert program.inputs[0].shape == program.outputs[0].shape == (name, name)
    assert_same(program.run(drawn((2, 3))), peer_results(proto, drawn((2, 3))))
    assert gw.compile(proto, dims={name: 4}).inputs[0].shape == (4, 4)
    assert gw.compile(proto, shapes={"x0": (2, 3)}).inputs[0].shape == (2, 3)
    assert program.verify(source=proto, dims={name: 4}).passed


def test_sizes_that_meet_under_no_name_broadcast_either_way(tmp_path):
    m = Model()
    proto = m.proto(m.Add(*inputs(m, ["?"], ["?"])))
    program = saved(gw.compile(proto), tmp_path)
    for feeds in drawn((1,), (5,)), drawn((5,), (1,)), drawn((5,), (5,)):
        assert_same(program.run(feeds), peer_results(proto, feeds))


@pytest.mark.parametrize("target", TARGETS)
def test_sizes_that_meet_under_one_name_are_assumed_equal(target):
    m = Model()
    proto = m.proto(m.Add(*inputs(m, ["n", 3], ["n", 3])))
    runs = [drawn((4, 3), (4, 3)), drawn((1, 3), (5, 3)), drawn((2, 3), (1, 3))]
    program = agrees(proto, runs, target=target)
    assert program.outputs[0].shape == ("n", 3)
    with pytest.raises(gw.Error, match=r"^the size 'n' is 2 in input 'x0'|must be 1 or equal"):
        program.run(drawn((2, 3), (4, 3)))


def test_without_a_source_the_error_says_what_was_assumed(tmp_path):
    m = Model()
    program = gw.compile(m.proto(m.Add(*inputs(m, ["n"], ["n"]))))
    for copy in saved(program, tmp_path), pickle.loads(pickle.dumps(program)):
        with pytest.raises(gw.BrokenAssumptionError, match=r"sizes named 'n' are equal.*--shape"):
            copy.run(drawn((1,), (5,)))


def test_the_forms_of_a_program_count_their_runs_together():
    m = Model()
    x = m.Add(*inputs(m, ["n"], ["n"]))
    program = gw.compile(m.proto(m.RandomUniformLike(x)), random_seed=7)
    runs = [drawn((5,), (5,)), drawn((1,), (5,))] * 2
    assert len({next(iter(program.run(feeds).values())).tobytes() for feeds in runs}) == 4


def test_a_source_that_has_changed_is_not_compiled_in_its_place(tmp_path):
    m = Model()
    x, y = inputs(m, ["n"], ["n"])
    onnx.save(m.proto(m.Add(x, y)), path := tmp_path / "model.onnx")
    program = gw.compile(path)
    onnx.save(m.proto(m.Mul(x, y)), path)
    with pytest.raises(gw.Error, match="has changed or gone"):
        program.run(drawn((1,), (5,)))


def test_a_fixed_shape_spreads_by_name_as_an_assumption():
    m = Model()
    x, y = inputs(m, ["n"], ["n"])
    proto = m.proto(m.Relu(x), m.Relu(y))
    program = agrees(proto, [drawn((4,), (4,)), drawn((4,), (0,))], shapes={"x0": (4,)})
    assert [port.shape for port in program.inputs] == [(4,), (4,)]


def test_a_size_that_weights_need_becomes_that_constant(tmp_path):
    m = Model()
    rows, image = inputs(m, [None, None], ["n", "c", "h", "w"])
    proto = m.proto(m.MatMul(rows, m.weights(7, 3)), m.Conv(image, m.weights(8, 1, 3, 3), group=8))
    program = agrees(proto, [drawn((2, 7), (1, 8, 5, 6))])
    assert [port.shape for port in program.inputs] == [("x0_dim0", 7), ("n", 8, "h", "w")]
    assert saved(program, tmp_path).explain(dims={"c": 8}).kernels


def test_a_depth_that_is_a_formula_or_comes_from_values():
    m = Model()
    image, x = inputs(m, ["n", "h", "w"], ["k"])
    picked = m.Cast(m.NonZero(m.Greater(x, np.float32(-100))), to=onnx.TensorProto.FLOAT)
    proto = m.proto(m.MatMul(m.Flatten(image), m.weights(12, 5)), m.MatMul(picked, m.weights(4, 2)))
    program = agrees(proto, [drawn((2, 3, 4), (4,)), drawn((1, 6, 2), (4,))])
    with pytest.raises(gw.Error, match="must equal 12"):
        program.run(drawn((2, 3, 5), (4,)))


def test_what_a_branch_needs_holds_only_there(tmp_path):
    """As in a merged decoder, whose first step feeds dummy caches."""
    m = Model()
    x, cache = inputs(m, ["batch", "length"], ["batch", "length"])
    chosen = m.If(
        m.feed(np.array(True)),
        then_branch=m.subgraph(lambda b: [b.MatMul(b.Add(x, cache), b.weights(6, 2))]),
        else_branch=m.subgraph(lambda b: [b.Relu(x)]),
    )
    proto = m.proto(chosen)
    program = gw.compile(proto)
    loaded = saved(program, tmp_path)
    for shape, other, flag in ((2, 5), (1, 0), False), ((2, 6), (2, 6), True):
        feeds = drawn(shape, other) | {"x2": np.array(flag)}
        assert_same(loaded.run(feeds), peer_results(proto, feeds))
    feeds = drawn((2, 6), (1, 6)) | {"x2": np.array(True)}
    assert_same(program.run(feeds), peer_results(proto, feeds))


def squeeze_with_no_axes(m):
    x = m.Squeeze(m.GlobalAveragePool(*inputs(m, ["n", 4, "h", "w"])))
    return m.MatMul(x, m.weights(4, 3)), [drawn((n, 4, 2, 3)) for n in (1, 2, 1, 5)]


def squeeze_of_a_count(m):
    [x] = inputs(m, [4])
    rows = [[1, 0, 0, 0], [1, 0, 2, 0], [0, 0, 0, 0], [0, 0, 3, 0]]
    return m.Squeeze(m.NonZero(x)), [{"x0": np.float32(row)} for row in rows]


def squeeze_that_its_user_needs(m):
    x = m.Squeeze(*inputs(m, ["n", 4, "t"]))
    return m.Gemm(x, m.weights(4, 3)), [drawn((n, 4, 1)) for n in (2, 5)]


def branches_of_two_ranks(m):
    [x] = inputs(m, ["n", 4, "t"])
    is_unit = m.Equal(m.Gather(m.Shape(x), ints(-1)), ints(1))
    squeezed = m.subgraph(lambda b: [b.Squeeze(x, ints(-1))])
    chosen = m.If(is_unit, then_branch=squeezed, else_branch=m.subgraph(lambda b: [x]))
    return m.Neg(chosen), [drawn((2, 4, t)) for t in (1, 3, 1)]


def ranks_chosen_by_a_value(m):
    [x] = inputs(m, ["n", 4])
    flat = m.subgraph(lambda b: [b.Reshape(x, ints(-1))])
    chosen = m.If(m.feed(np.array(True)), then_branch=m.subgraph(lambda b: [x]), else_branch=flat)
    return chosen, [drawn((2, 4)) | {"x1": np.array(flag)} for flag in (True, False, True)]


def no_stated_rank(m):
    y = m.MatMul(unranked(m), m.weights(4, 3))
    return y, [drawn(shape) for shape in ((2, 3, 4), (4,), (5, 4))]


def no_stated_rank_for_a_conv(m):
    return m.Conv(m.Relu(unranked(m)), m.weights(2, 3, 2)), [drawn((1, 3, 7))]


def an_empty_list_of_axes(m):
    return m.Squeeze(*inputs(m, ["n", 1, 3]), ints()), [drawn((n, 1, 3)) for n in (1, 2)]


def lists_of_an_open_length(m):
    [x] = inputs(m, [2, 6])
    padded = m.Pad(x, m.feed(ints(0, 0, 0, 0), ["k"]))
    feeds = drawn((2, 6)) | {"x1": ints(0, 1, 1, 1)}
    shapes = ints(2, 3, 4), ints(24), ints(4, 6)
    return m.Reshape(padded, m.feed(ints(1), ["j"])), [feeds | {"x2": shape} for shape in shapes]


def a_total_that_starts_as_a_scalar(m):
    [x] = inputs(m, ["n", 3])
    body = m.subgraph(
        lambda b, trip, on, total: [on, b.Add(total, b.Gather(x, trip)), b.Gather(x, trip)],
        np.array(0),
        np.array(True),
        np.array(0, np.float32),
    )
    body.input[2].type.tensor_type.ClearField("shape")
    trips = m.Gather(m.Shape(x), np.array(0))
    total, rows = m.Loop(trips, "", np.float32(0), body=body, results=2)
    return m.Add(total, rows), [drawn((n, 3)) for n in (4, 1)]


def a_guess_long_before_its_user(m):
    first, *others = (m.Squeeze(x) for x in inputs(m, ["n", 4, "t"], *[[None]] * 20))
    total = m.Sum(*others)
    return m.Add(m.Gemm(first, m.weights(4, 3)), total), [drawn((2, 4, 1), *[(3,)] * 20)]


def a_dummy_in_a_concat(m):
    joined = m.Concat(*inputs(m, ["n", "past", 3], ["n", "new", 3]), axis=1)
    return joined, [drawn((1, 0, 3), (2, 2, 3)), drawn((2, 1, 3), (2, 2, 3))]


def a_guess_whose_consequence_fails_first(m):
    [x] = inputs(m, [4])
    picked = m.GatherND(x, m.Transpose(m.NonZero(x)))
    scaled = m.subgraph(lambda b: [b.LayerNormalization(picked, b.weights(2))])
    row = m.subgraph(lambda b: [b.Unsqueeze(picked, ints(0))])
    chosen = m.If(m.feed(np.array(True)), then_branch=scaled, else_branch=row)
    runs = ([1, 2, 3, 0], False), ([0, 1, 0, 3], True)
    return chosen, [{"x0": np.float32(row), "x1": np.array(flag)} for row, flag in runs]


RANKS = [
    a_guess_whose_consequence_fails_first,
    an_empty_list_of_axes,
    lists_of_an_open_length,
    a_total_that_starts_as_a_scalar,
    a_guess_long_before_its_user,
    a_dummy_in_a_concat,
    squeeze_with_no_axes,
    squeeze_of_a_count,
    squeeze_that_its_user_needs,
    branches_of_two_ranks,
    ranks_chosen_by_a_value,
    no_stated_rank,
    no_stated_rank_for_a_conv,
]


@pytest.mark.parametrize("build", RANKS)
def test_a_rank_that_only_a_run_can_tell(build, tmp_path):
    m = Model()
    output, runs = build(m)
    proto = m.proto(output)
    onnx.save(proto, path := tmp_path / "model.onnx")
    program = agrees(proto, runs)
    assert program.verify(runs[0], source=path).passed
    for target in TARGETS:
        got = results(path, runs[0], tmp_path, "--target", target)
        assert_same(got, peer_results(proto, runs[0]))


@pytest.mark.parametrize("build", [squeeze_that_its_user_needs, no_stated_rank_for_a_conv])
def test_the_first_guess_is_one_that_the_users_allow(build, tmp_path):
    m = Model()
    output, runs = build(m)
    proto = m.proto(output)
    assert_same(saved(gw.compile(proto), tmp_path).run(runs[0]), peer_results(proto, runs[0]))


def test_a_file_names_the_rank_that_it_assumed(tmp_path):
    m = Model()
    output, runs = squeeze_with_no_axes(m)
    saved(gw.compile(m.proto(output)), tmp_path)
    process = run(tmp_path / "model.weld", runs[0], tmp_path)
    assert process.returncode == 2
    assert "assumed that axis 0 of its input doesn't have the size 1" in process.stderr
    assert "--shape" in process.stderr


@pytest.mark.parametrize("allowzero", [0, 1])
def test_a_computed_entry_of_a_shape_may_be_zero(allowzero, tmp_path):
    m = Model()
    [x] = inputs(m, ["n", 4, "h", "w"])
    shape = m.Concat(ints(-1), m.Shape(x, start=2, end=3), m.feed(ints(1)), axis=0)
    proto = m.proto(m.Reshape(x, shape, allowzero=allowzero))
    runs = [drawn(sizes) | {"x1": ints(2)} for sizes in ((1, 4, 3, 2), (3, 4, 0, 1), (0, 4, 2, 1))]
    agrees(proto, runs)
    onnx.save(proto, path := tmp_path / "model.onnx")
    assert_same(results(path, runs[1], tmp_path), peer_results(proto, runs[1]))


def test_a_convolutions_weights_and_bias_may_have_open_sizes():
    m = Model()
    x, weights, bias = inputs(m, ["n", "c", "t"], ["f", "g", "k"], ["b"])
    spread = m.ConvTranspose(
        x, weights, bias, group=2, strides=[2], pads=[1, 0], output_padding=[1]
    )
    proto = m.proto(spread, m.Conv(x, m.weights(6, 4, 2), bias))
    agrees(proto, [drawn((2, 4, 5), (4, 3, k), (6,)) for k in (2, 5)])


def test_scales_and_slopes_of_open_sizes():
    m = Model()
    [x] = inputs(m, [1, "c", 2, 2])
    resized = m.Resize(x, "", m.feed(np.float32([1, 1, 2, 3]), ["k"]))
    proto = m.proto(m.PRelu(resized, m.weights(3, 1, 1)))
    agrees(proto, [m.feeds | drawn((1, c, 2, 2)) for c in (3, 1)])


def test_an_invalid_branch_fails_only_when_it_is_taken():
    m = Model()
    [x] = inputs(m, [2, 3])
    invalid = m.subgraph(lambda b: [b.MatMul(x, b.weights(5, 2))])
    valid = m.subgraph(lambda b: [b.Neg(x)])
    program = gw.compile(
        m.proto(m.If(m.feed(np.array(0) > 0), then_branch=invalid, else_branch=valid))
    )
    feeds = drawn((2, 3))
    [got] = program.run(feeds | {"x1": np.array(False)}).values()
    np.testing.assert_array_equal(got, -feeds["x0"])
    with pytest.raises(gw.Error, match="the same inner size"):
        program.run(feeds | {"x1": np.array(True)})


@pytest.mark.parametrize("target", TARGETS)
def test_a_long_chain_of_changes_to_a_length(target, tmp_path):
    m = Model()
    [x] = inputs(m, [2, "n"])
    for step in range(40):
        shorter = m.Slice(x, ints(step % 2), ints(-1), ints(1))
        x = m.Add(x, m.Pad(shorter, ints(0, 1 + step % 2, 0, 0))) if step % 3 else m.Tanh(shorter)
    proto = m.proto(m.Tanh(m.Mul(x, np.float32(1e-3))))
    runs = [drawn((2, n)) for n in (70, 33)]
    program = agrees(proto, runs, target=target)
    if target == "cpu":
        assert_same(saved(program, tmp_path).run(runs[0]), peer_results(proto, runs[0]))


@pytest.mark.parametrize("sizes", [[3], ["n"]])
@pytest.mark.parametrize("is_fed", [False, True])
def test_backward_slices_clamp_as_onnx_runtime_does(sizes, is_fed):
    m = Model()
    x = m.floats(3, sizes=sizes)
    bound = m.feed if is_fed else np.asarray
    outputs = [
        m.Slice(x, bound(ints(start)), bound(ints(end)), ints(0), ints(-2 if start == 9 else -1))
        for start in (-(2**63), -9, -1, 9)
        for end in (-(2**63), -20, 0, 2**63 - 1)
    ]
    agrees(m.proto(*outputs), [m.feeds])


def test_no_rewrite_brings_in_a_cancellation():
    m = Model()
    x = m.feed(np.float32(1e6) + np.arange(8, dtype=np.float32).reshape(2, 4))
    mean, ones = np.full(4, 1e6, np.float32), np.ones(4, np.float32)
    bias, scale = np.float32([0.1, 0.2, 0.3, 0.4]), np.float32([0.3, 0.7, 1.1, 3])
    centred = m.feeds[x].astype(np.float64) - 1e6
    wanted = {
        m.Add(m.Sub(x, np.float32(1e6)), bias): centred + bias,
        m.Add(m.Mul(m.Add(x, -mean), scale), bias): centred * scale + bias,
        m.Mul(m.Sub(m.Mul(x, ones * 2), mean * 2), scale): centred * 2 * scale,
        m.Mul(m.Sub(m.MatMul(x, np.diag(ones)), mean), scale): centred * scale,
        m.Mul(m.MatMul(x, np.float32([[1] * 4, [-1] * 4, [0] * 4, [0] * 4])), scale): -scale
        * [[1], [1]],
        m.BatchNormalization(x, scale, bias, mean, ones, epsilon=0.0): centred * scale + bias,
    }
    got = gw.compile(m.proto(*wanted)).run(m.feeds)
    assert_same(got, {name: want.astype(np.float32) for name, want in wanted.items()})
