"""The same scripts, on ONNX Runtime and on its stand-in."""

import os
import pickle
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import graphweld as gw
import graphweld.onnxruntime as stand_in
from tests.cli import models
from tests.python.support import loads_llvm

META = "custom_metadata_map producer_name graph_name domain description graph_description version"


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


def script(ort, model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(model, sess_options=options, providers=["CPUExecutionProvider"])
    [x] = session.get_inputs()
    meta = session.get_modelmeta()
    facts = [
        described(session.get_inputs()),
        described(session.get_outputs()),
        [getattr(meta, name) for name in META.split()],
        session.get_providers(),
        ort.get_device(),
        "CPUExecutionProvider" in ort.get_available_providers(),
    ]
    feed = {x.name: models.dense_input(3)}
    outputs = session.run(None, feed) + session.run([], feed, ort.RunOptions())
    outputs += session.run(output_names=["product", "y"], input_feed={"x": feed["x"].tolist()})
    return facts, outputs


@pytest.mark.parametrize("form", [str, Path, lambda path: Path(path).read_bytes()])
@pytest.mark.parametrize("header", [{}, {"model_version": 300, "doc_string": "é" * 99}])
def test_a_script_gives_the_same(form, header):
    model = onnx.load(models.dense())
    model.MergeFrom(onnx.ModelProto(producer_name="maker", domain="org.test", **header))
    model.graph.doc_string = "three layers"
    model.graph.output.append(models.port("product", "f4", ["batch", 3]))
    onnx.save(model, "two.onnx")
    facts, outputs = script(stand_in, form("two.onnx"))
    want_facts, want_outputs = script(onnxruntime, form("two.onnx"))
    assert facts == want_facts
    np.testing.assert_allclose(outputs, want_outputs, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "i4", "i8", "u1", "u8", "f2", "f4", "f8"])
def test_type_strings(dtype):
    sessions = [ort.InferenceSession(models.copy(dtype, [2])) for ort in (stand_in, onnxruntime)]
    assert described(sessions[0].get_inputs()) == described(sessions[1].get_inputs())


def test_a_fixed_size():
    for ort in (stand_in, onnxruntime):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("batch", 2)
        options.add_free_dimension_override_by_name("absent", 9)
        session = ort.InferenceSession(models.dense(), options)
        assert [port.shape for port in session.get_inputs() + session.get_outputs()] == [
            [2, 4],
            [2, 3],
        ]


def test_a_weld_works_too(dense):
    dense.save("dense.weld")
    session, x = stand_in.InferenceSession("dense.weld"), models.dense_input(2)
    np.testing.assert_allclose(session.run(None, {"x": x})[0], models.dense_output(x), 1e-5, 1e-6)
    assert session.get_modelmeta().custom_metadata_map == {"author": "tests"}
    with pytest.raises(gw.Error, match=r"no output named 'z'\. Its outputs are: 'y'"):
        session.run(["z"], {"x": x})


def test_a_missing_provider_is_skipped_with_a_warning():
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    with pytest.warns(UserWarning, match="'CUDAExecutionProvider' is skipped") as caught:
        session = stand_in.InferenceSession(models.dense(), providers=providers)
    assert [warning.filename for warning in caught] == [__file__]
    assert session.get_providers() == ["CPUExecutionProvider"]

    stand_in.set_default_logger_severity(3)
    try:
        with warnings.catch_warnings(action="error"):
            session.set_providers(providers)
    finally:
        stand_in.set_default_logger_severity(2)


@pytest.mark.parametrize(
    ("stated", "stated_output", "shown"),
    [
        ([None, "n", 3], [None, "n", 3], [None, "n", 3]),
        ([-1, ""], [-1, ""], [None, None]),
        (["?", "?"], ["?", "?"], ["?", "?"]),
        (["n", None, 3], None, ["n", None, 3]),
    ],
)
def test_ports_are_as_declared(ort, stated, stated_output, shown):
    ports = [models.port("x", "f4", stated)], [models.port("y", "f4", stated_output)]
    model = models.save("relu.onnx", [models.node("Relu", ["x"], "y")], *ports)
    session = ort.InferenceSession(model)
    session.get_inputs()[0].shape[0] = 1
    assert [port.shape for port in session.get_inputs() + session.get_outputs()] == [shown, shown]


def test_an_output_listed_twice_comes_twice(ort):
    model = onnx.load(models.dense())
    model.graph.output.append(model.graph.output[0])
    session, x = ort.InferenceSession(model.SerializeToString()), models.dense_input(2)
    assert [port.name for port in session.get_outputs()] == ["y", "y"]
    want = [models.dense_output(x)] * 2
    np.testing.assert_allclose(session.run(None, {"x": x}), want, 1e-5, 1e-6, strict=True)


def test_the_forms_of_a_feed(ort):
    session, x = ort.InferenceSession(models.copy("i4", ["n", 2])), np.int32([[1, 2], [3, 4]])
    forms = [x.tolist(), (x + 0.5).tolist(), list(np.int64(x)), np.asfortranarray(x)]
    for form in [*forms, ort.OrtValue.ortvalue_from_numpy(x)]:
        [y] = session.run(None, {"x": form, "unused": None})
        np.testing.assert_array_equal(y, x, strict=True)


def test_a_declared_scalar_takes_any_shape(ort):
    session = ort.InferenceSession(models.copy("f4", []))
    for x in (np.array(1, "f4"), np.float32([2]), np.float32([[3, 4]])):
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], x, strict=True)


def add_of_two_lengths():
    inputs = [models.port("x", "f4", ["m"]), models.port("z", "f4", ["n"])]
    outputs = [models.port("y", "f4", None)]
    return models.save("add.onnx", [models.node("Add", ["x", "z"], "y")], inputs, outputs)


@pytest.mark.parametrize(
    ("kind", "model", "outputs", "feeds"),
    [
        ("NoSuchFile", lambda: "absent.onnx", None, {}),
        ("InvalidProtobuf", lambda: b"not a model", None, {}),
        ("InvalidGraph", models.unsupported, None, {}),
        ("InvalidArgument", models.dense, None, {"x": np.ones((1, 4), "f8")}),
        ("InvalidArgument", models.dense, None, {"x": np.ones((1, 5), "f4")}),
        ("InvalidArgument", models.dense, None, {"x": np.ones(4, "f4")}),
        ("InvalidArgument", models.dense, None, {"x": np.ones((1, 4), "f4"), "w": models.WEIGHTS}),
        ("InvalidArgument", models.dense, ["z"], {"x": np.ones((1, 4), "f4")}),
        ("InvalidArgument", models.embedding, None, {"ids": [7], "gain": [[1]]}),
        ("Fail", add_of_two_lengths, None, {"x": [1, 2], "z": [1, 2, 3]}),
        (ValueError, models.dense, None, {}),
        (TypeError, lambda: 3, None, {}),
    ],
)
def test_exceptions(ort, kind, model, outputs, feeds):
    if isinstance(kind, str):
        kind = getattr(ort.capi.onnxruntime_pybind11_state, kind)
    with pytest.raises(kind) as caught:
        ort.InferenceSession(model()).run(outputs, feeds)
    if ort is stand_in:
        assert isinstance(caught.value, gw.Error)
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_the_version_is_that_of_the_interface():
    assert stand_in.__version__ == stand_in.get_version_string() == onnxruntime.__version__


def test_the_backend(ort):
    backend, x = __import__(f"{ort.__name__}.backend", fromlist=["run"]), models.dense_input(2)
    [y] = backend.run(onnx.load(models.dense()), x, "CPU")
    np.testing.assert_allclose(y, models.dense_output(x), 1e-5, 1e-6)


def test_an_optimised_model_is_a_copy():
    options = stand_in.SessionOptions(optimized_model_filepath="optimised.onnx")
    with pytest.warns(UserWarning, match="plain copy"):
        stand_in.InferenceSession(models.dense(), options)
    assert onnx.load("optimised.onnx") == onnx.load("dense.onnx")


def test_a_pickle_needs_no_model():
    session, x = stand_in.InferenceSession(models.dense()), models.dense_input(2)
    Path("dense.onnx").unlink()
    copy = pickle.loads(pickle.dumps(session))
    assert copy.get_inputs() == session.get_inputs()
    np.testing.assert_allclose(copy.run(None, {"x": x})[0], models.dense_output(x), 1e-5, 1e-6)


def test_a_cached_session_opens_without_llvm(cache_folder):
    stand_in.InferenceSession(models.dense())
    opening = "import graphweld.onnxruntime as ort; ort.InferenceSession('dense.onnx').get_inputs()"
    assert not loads_llvm(opening)

    [declaration] = cache_folder.glob("*.about")
    declaration.write_text(declaration.read_text().replace("batch", "botch"))
    assert stand_in.InferenceSession("dense.onnx").get_inputs()[0].shape == ["batch", 4]
    os.truncate(declaration, 0)
    assert stand_in.InferenceSession("dense.onnx").get_inputs()[0].shape == ["batch", 4]
