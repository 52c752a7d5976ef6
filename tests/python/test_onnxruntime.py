"""The same scripts, on ONNX Runtime and on its stand-in."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import graphweld as gw
import graphweld.onnxruntime as stand_in
from tests.cli import models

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
        assert ort.InferenceSession(models.dense(), options).get_inputs()[0].shape == [2, 4]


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
