"""Sessions whose feeds or options replace what is otherwise compiled in as a constant."""

import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphweld as gw
import graphweld.onnxruntime as stand_in
from tests.cli import models

X = models.dense_input(2)


def dense_with_inputs(**changes):
    model = onnx.load(models.dense())
    model.graph.input.extend([models.port("w", "f4", [4, 3]), models.port("b", "f4", ["k"])])
    model.MergeFrom(onnx.ModelProto(**changes))
    return model


def sum_over_fed_axes(**constants):
    inputs = [models.port("x", "f4", [2, 4]), models.port("axes", "i8", ["count"])]
    nodes, outputs = [models.node("ReduceSum", ["x", "axes"], "y")], [models.port("y", "f4", None)]
    return models.save("sum.onnx", nodes, inputs, outputs, **constants)


def assert_gives(session, feeds, want):
    np.testing.assert_allclose(
        session.run(None, {"x": X} | feeds)[0], want, 1e-5, 1e-6, strict=True
    )


def test_feeding_an_initialiser(ort):
    onnx.save(dense_with_inputs(), "fed.onnx")
    session = ort.InferenceSession("fed.onnx")
    Path("fed.onnx").unlink()
    assert [port.name for port in session.get_inputs()] == ["x"]
    overridable = {port.name: port.shape for port in session.get_overridable_initializers()}
    assert overridable == {"w": [4, 3], "b": ["k"]}
    w, b = models.WEIGHTS, models.BIAS
    for feeds in ({"w": -w}, {}, {"w": 2 * w}, {"b": b[:1]}, {"w": -w, "b": -b}, {}):
        assert_gives(session, feeds, np.maximum(X @ feeds.get("w", w) + feeds.get("b", b), 0))


def test_new_values_of_an_initialiser_share_a_program(cache_folder):
    session = stand_in.InferenceSession(dense_with_inputs())
    assert [port.name for port in session.program.inputs] == ["x"]
    for scale in range(4):
        session.run(None, {"x": X, "w": scale * models.WEIGHTS})
    assert len(list(cache_folder.glob("*.weld"))) == 2


def test_the_old_format_has_no_overridable_initialisers(ort):
    session = ort.InferenceSession(dense_with_inputs(ir_version=3).SerializeToString())
    assert session.get_overridable_initializers() == []
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, {"x": X, "w": models.WEIGHTS})


def test_options_replace_an_initialiser(ort):
    options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(-models.BIAS)
    options.add_initializer("b", value)
    options.add_initializer("absent", value)
    want = np.maximum(X @ models.WEIGHTS - models.BIAS, 0)
    assert_gives(ort.InferenceSession(models.dense(), options), {}, want)


def test_options_supply_external_data(ort):
    model = onnx.load(models.dense())
    onnx.save(model, "apart.onnx", save_as_external_data=True, location="data", size_threshold=0)
    Path("data").unlink()
    options = ort.SessionOptions()
    values = [ort.OrtValue.ortvalue_from_numpy(x) for x in (models.WEIGHTS, models.BIAS)]
    options.add_external_initializers(["w", "b"], values)
    session = ort.InferenceSession(Path("apart.onnx").read_bytes(), options)
    assert_gives(session, {}, models.dense_output(X))


def test_a_replacement_must_have_the_initialisers_type():
    options = stand_in.SessionOptions()
    options.add_initializer("b", stand_in.OrtValue.ortvalue_from_numpy(np.ones(2, "f4")))
    with pytest.raises(gw.Error, match=r"'b': expected float32\[3\], but found float32\[2\]"):
        stand_in.InferenceSession(models.dense(), options)


@pytest.mark.parametrize("default", [{}, {"axes": np.int64([0])}])
def test_an_axis_that_is_fed(ort, default):
    session = ort.InferenceSession(sum_over_fed_axes(**default))
    Path("sum.onnx").unlink()
    axes = np.int64([0])
    for axes[0] in (1, 0, 1):
        assert_gives(session, {"axes": axes}, X.sum(axes[0], keepdims=True))
    assert_gives(session, {"axes": np.int64([0, 1])}, X.sum(keepdims=True))
    if default:
        assert_gives(session, {}, X.sum(0, keepdims=True))


def test_only_the_latest_programs_are_kept(monkeypatch):
    monkeypatch.setattr("graphweld.onnxruntime._programs._MOST_PROGRAMS", 2)
    session = pickle.loads(pickle.dumps(stand_in.InferenceSession(sum_over_fed_axes())))

    def program_for(axis):
        assert_gives(session, {"axes": [axis]}, X.sum(axis, keepdims=True))
        return session.program

    first, second = program_for(0), program_for(1)
    assert program_for(0) is first
    program_for(-1)
    assert program_for(0) is first
    assert program_for(1) is not second


def test_a_model_that_was_not_held_must_stay_as_it_was():
    apart = {"save_as_external_data": True, "size_threshold": 0}
    onnx.save(dense_with_inputs(), "fed.onnx", **apart)
    session = stand_in.InferenceSession("fed.onnx")
    assert_gives(session, {"b": 0 * models.BIAS}, np.maximum(X @ models.WEIGHTS, 0))
    Path("fed.onnx").write_bytes(Path("dense.onnx").read_bytes())
    with pytest.raises(gw.Error, match="its file has changed"):
        session.run(None, {"x": X, "w": models.WEIGHTS})
