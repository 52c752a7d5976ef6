"""Whole models run in the provider, and give what ONNX Runtime's own kernels give."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from tests.provider.sessions import assert_agrees, dense, model_of, normal, session


def test_sizes_stay_dynamic():
    ours = session(dense())
    assert ours.get_providers()[0] == "GraphweldExecutionProvider"
    assert_agrees(ours, dense(), *({"x": normal(rows, 32)} for rows in (1, 7, 0, 100, 7)))


def test_every_kind_of_attribute_arrives():
    model = model_of(
        """kinds (float[1, 2, 6, 6] image, float[3, 1, 4] steps) => (y, states, filled) {
          planes = Conv <pads = [1, 0, 1, 0], strides = [2, 1]> (image, filters)
          leaky = LeakyRelu <alpha = 0.25> (planes)
          y = DepthToSpace <blocksize = 2, mode = "CRD"> (leaky)
          states = RNN <hidden_size = 4, direction = "bidirectional", activation_alpha = [0.3, 0.1],
                        activations = ["LeakyRelu", "Elu"]> (steps, w, r)
          kept = NonZero (steps)
          shape = Shape (kept)
          filled = ConstantOfShape <value = int32[1] {-7}> (shape)
        }""",
        filters=normal(8, 2, 3, 3),
        w=normal(2, 4, 4),
        r=normal(2, 4, 4, seed=1),
    )
    assert_agrees(session(model), model, {"image": normal(1, 2, 6, 6), "steps": normal(3, 1, 4)})


def test_an_output_may_be_sized_by_values():
    model = model_of("""found (float[n] x) => (int64[1, m] places, float[n] y) {
      y = Relu (x)
      places = NonZero (y)
    }""")
    all_feeds = [{"x": x} for x in (normal(9), -np.ones(9, "f4"), normal(40))]
    assert_agrees(session(model), model, *all_feeds)


def test_weights_of_four_bits_and_external_data():
    codes = np.random.default_rng(0).integers(0, 256, 32 * 64, np.uint8).tobytes()
    text = """packed (float[n, 64] x) => (float[n, 64] y) {
      w = DequantizeLinear (codes, scales)
      product = MatMul (x, w)
      y = MatMul (product, second)
    }"""
    model = onnx.load_from_string(model_of(text, scales=normal(64) / 8, second=normal(64, 64) / 8))
    model.graph.initializer.append(
        onnx.helper.make_tensor("codes", onnx.TensorProto.INT4, [64, 64], codes, raw=True)
    )
    x, arrays = normal(3, 64), map(onnx.numpy_helper.to_array, model.graph.initializer)
    scales, second, unpacked = arrays
    onnx.save(model, "model.onnx", save_as_external_data=True)
    [y] = session("model.onnx").run(None, {"x": x})
    np.testing.assert_allclose(y, x @ (unpacked.astype("f4") * scales) @ second, atol=1e-4)


def test_branches_see_the_values_around_them():
    model = model_of(
        """choose (bool flag, float[n, 32] x, float[n, 16] other) => (float[n, 16] y) {
          doubled = Add (x, x)
          y = If (flag) <
            then_branch = first () => (float[n, 16] a) { a = MatMul (doubled, w) },
            else_branch = second () => (float[n, 16] b) <float three = {3}> {
              b = Mul (other, three)
            }>
        }""",
        w=normal(32, 16),
    )
    feeds = {"x": normal(3, 32), "other": normal(3, 16)}
    assert_agrees(session(model), model, *(feeds | {"flag": np.array(x)} for x in (True, False)))


def test_a_loop_with_a_branch_inside():
    model = model_of(
        """repeat (int64 trips, float[4] start, float[4] step) => (float[4] end, float[n, 4] all) {
          end, all = Loop (trips, "", start) <
            body = trip (int64 i, bool go, float[4] state)
                => (bool on, float[4] next, float[4] row) {
              on = Identity (go)
              is_early = Less (i, two)
              next = If (is_early) <
                then_branch = early () => (float[4] a) { a = Add (state, step) },
                else_branch = late () => (float[4] b) { b = Mul (state, factors) }>
              row = Neg (next)
            }>
        }""",
        two=np.array(2),
        factors=normal(4, seed=2),
    )
    feeds = {"start": normal(4), "step": normal(4, seed=1)}
    assert_agrees(session(model), model, *(feeds | {"trips": np.array(n)} for n in (1, 5)))


def test_a_broken_assumption_compiles_again():
    model = model_of(
        """squeeze (float[n, 32] x) => (y) {
          product = MatMul (x, w)
          y = Squeeze (product)
        }""",
        w=normal(32, 16),
    )
    assert_agrees(session(model), model, *({"x": normal(rows, 32)} for rows in (3, 1, 4, 1)))


def test_an_input_of_no_stated_rank():
    model = onnx.load_from_string(model_of("any (float[1] x) => (y) { y = Softmax (x) }"))
    model.graph.input[0].type.tensor_type.ClearField("shape")
    model = model.SerializeToString()
    all_feeds = [{"x": normal(*shape)} for shape in ((2, 3), (5,), (2, 3, 4))]
    assert_agrees(session(model), model, *all_feeds)


def test_an_input_declared_as_a_scalar_may_have_axes():
    model = model_of("scale (float[3] x, float factor) => (y) { y = Mul (x, factor) }")
    factors = (np.array(2, "f4"), normal(1), normal(3), np.array(3, "f4"))
    assert_agrees(session(model), model, *({"x": normal(3), "factor": each} for each in factors))


def test_a_run_may_override_an_initialiser():
    model = model_of("shift (float[4] x, float[4] b) => (y) { y = Add (x, b) }", b=normal(4))
    feeds = {"x": normal(4, seed=1)}
    assert_agrees(session(model), model, feeds, feeds | {"b": normal(4, seed=2)}, feeds)


def test_a_failed_run_leaves_the_session_good():
    model = model_of("pick (float[4] x, int64[1] at) => (y) { y = Gather (x, at) }")
    ours = session(model)
    with pytest.raises(InvalidArgument, match="index"):
        ours.run(None, {"x": normal(4), "at": np.array([9])})
    assert_agrees(ours, model, {"x": normal(4), "at": np.array([3])})


@pytest.mark.parametrize("is_shared", [False, True])
def test_outputs_go_to_bound_memory(is_shared):
    model = model_of("flip (float[64, 64] x) => (float[64, 64] y) { y = Transpose (x) }")
    x = normal(64, 64)
    y = x if is_shared else np.zeros_like(x)
    ours = session(model)
    binding = ours.io_binding()
    binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(x))
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y))
    ours.run_with_iobinding(binding)
    np.testing.assert_array_equal(y, normal(64, 64).T)


def test_threads_share_a_session():
    ours = session(dense(), {"threads": "2"})
    inputs = [normal(1 + 37 * (seed % 7), 32, seed=seed) for seed in range(200)]
    expected = [ours.run(None, {"x": x})[0] for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: ours.run(None, {"x": x})[0], inputs))
    assert all(map(np.array_equal, results, expected))


def test_the_cache_tells_weights_apart(cache_folder):
    for seed, programs in ((0, 1), (0, 1), (1, 2)):
        assert_agrees(session(dense(seed)), dense(seed), {"x": normal(2, 32)})
        assert len(list(cache_folder.glob("*.weld"))) == programs
