"""ONNX files as people have them, and the errors for those that can't be imported."""

import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import Model, assert_same, ints, peer_results, results, run


def layer():
    """A model, its feeds and its right results."""
    m = Model()
    proto = m.proto(m.Relu(m.Add(m.MatMul(m.floats(2, 3), m.weights(3, 4)), m.weights(4))))
    return proto, m.feeds, peer_results(proto, m.feeds)


def saved(proto, folder):
    path = folder / "model.onnx"
    path.write_bytes(proto.SerializeToString())
    return path


def move_weights(proto, file, location, gap=0):
    data = bytearray(gap)
    for tensor in proto.graph.initializer:
        onnx.external_data_helper.set_external_data(
            tensor, location, len(data), len(tensor.raw_data)
        )
        data += tensor.raw_data
        tensor.ClearField("raw_data")
    file.write_bytes(data)


def error_of(path, folder, feeds=None):
    process = run(path, feeds or {}, folder)
    assert process.returncode == 2, process.stderr
    assert f"{path}: " in process.stderr
    return process.stderr


@pytest.mark.parametrize("gap", [0, 3])
def test_external_data_at_any_offset(gap, tmp_path):
    proto, feeds, want = layer()
    move_weights(proto, tmp_path / "weights.bin", "weights.bin", gap)
    assert_same(results(saved(proto, tmp_path), feeds, tmp_path), want)


def test_a_cache_of_symbolic_links(tmp_path):
    proto, feeds, want = layer()
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    move_weights(proto, blobs / "b2", "model.onnx_data")
    saved(proto, blobs).rename(blobs / "a1")
    (snapshot / "model.onnx").symlink_to("../../blobs/a1")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/b2")
    assert_same(results(snapshot / "model.onnx", feeds, tmp_path), want)


def shared_store(cache, shared):
    """A snapshot's folder. Its links lead to blobs, and the `shared` ones go on to the store."""
    repository = cache / "models--owner--name"
    snapshot = repository / "snapshots/abc/onnx"
    for folder in (snapshot, repository / "blobs", cache / "blobs/a1", cache / "blobs/b2"):
        folder.mkdir(parents=True)
    for name, blob in {"model.onnx": "a1", "model.onnx_data": "b2"}.items():
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
        if name in shared:
            (repository / "blobs" / blob).symlink_to(f"../../blobs/{blob}/{blob}00")
    return snapshot


@pytest.mark.parametrize(
    "shared", [["model.onnx", "model.onnx_data"], ["model.onnx"], ["model.onnx_data"]]
)
def test_external_data_in_a_shared_blob_store(shared, tmp_path):
    proto, feeds, want = layer()
    snapshot = shared_store(tmp_path, shared)
    move_weights(proto, snapshot / "model.onnx_data", "model.onnx_data")
    path = saved(proto, snapshot)
    assert_same(results(path, feeds, tmp_path), want)
    (tmp_path / "project").mkdir()
    (tmp_path / "project/link.onnx").symlink_to(path)
    assert_same(results(tmp_path / "project/link.onnx", feeds, tmp_path), want)


@pytest.mark.parametrize(
    "location", ["../../../../blobs/b2/b200", "{cache}/blobs/b2/b200", "beside", "elsewhere"]
)
def test_a_blob_store_opens_no_way_out(location, tmp_path):
    snapshot = shared_store(tmp_path / "hub", ["model.onnx", "model.onnx_data"])
    shared_store(tmp_path / "other", [])
    (snapshot / "beside").symlink_to(tmp_path / "hub/token")
    (snapshot / "elsewhere").symlink_to(tmp_path / "other/blobs/b2/b200")
    proto, feeds, _ = layer()
    location = location.format(cache=tmp_path / "hub")
    move_weights(proto, snapshot / location, location)
    assert "lies outside the model's folder" in error_of(saved(proto, snapshot), tmp_path, feeds)


@pytest.mark.parametrize("location", ["../weights.bin", "link.bin", "{folder}/weights.bin"])
def test_external_data_outside_the_folder_is_refused(location, tmp_path):
    proto, feeds, _ = layer()
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "link.bin").symlink_to("../weights.bin")
    move_weights(proto, tmp_path / "weights.bin", location.format(folder=tmp_path))
    assert "lies outside the model's folder" in error_of(saved(proto, folder), tmp_path, feeds)


def test_missing_or_short_external_data(tmp_path):
    proto, feeds, _ = layer()
    weights = tmp_path / "weights.bin"
    move_weights(proto, weights, weights.name)
    path = saved(proto, tmp_path)
    weights.write_bytes(weights.read_bytes()[:50])
    assert "tensor 'c1': it needs 16 bytes at offset 48" in error_of(path, tmp_path, feeds)
    weights.unlink()
    assert "the external data 'weights.bin' is missing" in error_of(path, tmp_path, feeds)


def test_typed_data_fields(tmp_path):
    m = Model()
    want = {}
    for dtype in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]:
        array = np.array([0, 1, -100]).astype(dtype)
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        want[m.Constant(value=helper.make_tensor("", element_type, [3], array))] = array
    assert_same(results(saved(m.proto(*want), tmp_path), {}, tmp_path), want)


def test_nodes_out_of_order_and_initialisers_as_inputs(tmp_path):
    proto, feeds, want = layer()
    proto.graph.node.reverse()
    proto.graph.input.append(helper.make_tensor_value_info("c1", TensorProto.FLOAT, [4]))
    assert_same(results(saved(proto, tmp_path), feeds, tmp_path), want)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"", "an empty file"),
        (np.random.default_rng(0).bytes(4000), "data of an unknown kind"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "a Git LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html></html>", "an HTML page"),
        (b"just some words\n", "a text file"),
    ],
    ids=["empty", "random", "lfs", "html", "text"],
)
def test_other_files_are_called_what_they_are(content, kind, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(content)
    assert f"expected an ONNX model, but found {kind}" in error_of(path, tmp_path)


def test_a_checkpoint_is_called_one(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.onnx", "w") as archive:
        archive.writestr("archive/data.pkl", "")
    assert "PyTorch checkpoint" in error_of(tmp_path / "model.onnx", tmp_path)


@pytest.mark.parametrize("lost", [1, 6, 100])
def test_a_truncated_model_is_called_one(lost, tmp_path):
    path = saved(layer()[0], tmp_path)
    path.write_bytes(path.read_bytes()[:-lost])
    assert "truncated" in error_of(path, tmp_path)


def test_all_unsupported_operators_are_listed_at_once(tmp_path):
    m = Model()
    body = helper.make_graph([helper.make_node("Inner", [], ["i"])], "body", [], [])
    first = m.Relu(m.floats(2), domain="com.example", name="custom")
    output = m.Outer(m.Twice(m.Twice(first, name="once")), body=body, name="loop")
    assert (
        "unsupported operators: Inner (node 'i'), Outer (node 'loop'), "
        "Twice (node 'once' and 1 more), com.example.Relu (node 'custom')"
    ) in error_of(saved(m.proto(output), tmp_path), tmp_path, m.feeds)


FAULTS = {
    "node 'block2/Conv' (Conv): the weights expect 3 input channels": lambda m, x: m.Conv(
        x, m.weights(1, 3, 1), name="block2/Conv"
    ),
    "node 'Relu0_0' (Relu): the attribute 'alpha' isn't supported": lambda m, x: m.Relu(x, alpha=1),
    "input 1 ('x0') isn't supported": lambda m, x: m.Relu(x, x),
    "input 1 is missing": lambda m, x: m.Add(x),
    "the attribute 'axis' must be an integer": lambda m, x: m.Softmax(x, axis=1.0),
    "axis 3 is out of range for rank 3": lambda m, x: m.Softmax(x, axis=3),
    "mode = 'mirror' isn't supported": lambda m, x: m.Pad(x, ints(*[0] * 6), mode="mirror"),
    "string elements aren't supported": lambda m, x: m.Cast(x, to=TensorProto.STRING),
    "can't reshape [1, 2, 4] to [3, -1]": lambda m, x: m.Reshape(x, ints(3, -1)),
    "'x1' must follow from constants": lambda m, x: m.ReduceSum(x, m.feed(ints(0))),
    "its optional output 'Relu0_1' isn't supported": lambda m, x: m.Relu(x, results=2)[1],
    "the term 'ij' doesn't suit f32[1, 2, 4]": lambda m, x: m.Einsum(x, equation="ij->i"),
    "expected either scales or sizes": lambda m, x: m.Resize(x),
    "expected 'c0' to have the shape [1, 12, 4]": lambda m, x: m.LSTM(
        x, m.weights(1, 12, 5), m.weights(1, 12, 3), hidden_size=3
    ),
    "position 1 is out of range for a sequence of 1": lambda m, x: m.SequenceAt(
        m.SequenceConstruct(x), np.array(1)
    ),
    "must be a tensor, but it is a sequence": lambda m, x: m.SequenceConstruct(x),
    "the results of the two branches must have one element type and rank": lambda m, x: m.If(
        m.feed(np.array(True)),
        then_branch=m.subgraph(lambda b: [x]),
        else_branch=m.subgraph(lambda b: [b.Cast(x, to=onnx.TensorProto.INT64)]),
    ),
    "nothing defines its input 'ghost'": lambda m, x: m.Add(x, "ghost"),
    "part of a cycle": lambda m, x: m.Neg(m.Add(x, "Neg1_0")),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_node_is_explained(message, tmp_path):
    m = Model()
    proto = m.proto(FAULTS[message](m, m.floats(1, 2, 4)))
    assert message in error_of(saved(proto, tmp_path), tmp_path, m.feeds)


def test_a_name_defined_twice_is_refused(tmp_path):
    proto, feeds, _ = layer()
    proto.graph.initializer.append(numpy_helper.from_array(ints(1), "MatMul0_0"))
    assert "'MatMul0_0' is defined twice" in error_of(saved(proto, tmp_path), tmp_path, feeds)


def test_data_that_is_too_short_for_its_sizes_is_refused(tmp_path):
    proto, feeds, _ = layer()
    proto.graph.initializer[0].dims[0] = 30
    message = "tensor 'c0': its sizes need 480 bytes, but it holds 48"
    assert message in error_of(saved(proto, tmp_path), tmp_path, feeds)
