"""GraphDefs as people have them, and the errors for those that can't be imported."""

import struct
from pathlib import Path

import numpy as np
import pytest
from graph_defs import GraphDef, assert_same, field, tensor_attribute, varint

FLOAT = np.dtype("float32")


def layer(**options):
    g = GraphDef(**options)
    x = g.feed([[1.0, -2.0], [3.0, 4.0]], (-1, 2), name="x")
    product = g.MatMul(x, g.Identity([[1.0], [2.0]]), name="dense/MatMul", T=FLOAT)
    g.expect(g.Relu(product + ":0", name="y", _output_shapes=[]), [[0.0], [11.0]])
    return g


def error_of(g, graphweld, *options):
    message = graphweld.error("compile", g.save(), "-o", "model.weld", *options)
    assert not Path("model.weld").exists()
    return message.removeprefix("error: model.pb: ")


def test_every_command_takes_a_graph_by_its_content(graphweld):
    g = layer()
    model = g.save("misnamed.onnx")
    np.savez("in.npz", **g.feeds)
    np.savez("want.npz", **g.wanted)
    graphweld("compile", model, "-o", "model.weld")
    graphweld("verify", "model.weld", "--source", model, "--inputs", "in.npz")
    graphweld("verify", model, "--inputs", "in.npz", "--expect", "want.npz")
    graphweld("perf", model, "--batch", 3, "-n", 1)
    assert "dense/MatMul" in graphweld("explain", model, "--dim", "x_dim0=3").stdout


def test_inspect(graphweld):
    g = layer()
    report = graphweld.json("inspect", g.save())
    assert (report["format"], report["version"], report["weight_bytes"]) == ("tensorflow", 1882, 8)
    assert report["inputs"] == [{"name": "x", "type": "float32", "shape": ["x_dim0", 2]}]
    assert report["outputs"] == [{"name": "y", "type": "float32", "shape": ["x_dim0", 1]}]
    assert report["operators"] == dict.fromkeys(
        ["Const", "Identity", "MatMul", "Placeholder", "Relu"], 1
    )
    assert graphweld("inspect", g.save()).stdout.startswith("TensorFlow graph\n")

    g.Cholesky("y", name="z")
    report = graphweld.json("inspect", g.save())
    assert report["outputs"] == [{"name": "z", "type": "unknown", "shape": None}]
    assert report["unsupported"] == ["Cholesky"]


def test_nodes_in_any_order_with_control_inputs(graphweld):
    g = layer()
    g.constant([9.0])
    guard = g.Assert(g.Cholesky("x"))
    g.Neg("dense/MatMul", "^" + g.NoOp("^" + g.Identity(1.0), "^" + guard), name="z")
    g.NoOp("^x")
    g.nodes.reverse()
    assert_same(g.run(graphweld), g.wanted | {"z": np.float32([[3], [-11]])})


def test_an_unused_node_gives_all_its_outputs(graphweld):
    g = GraphDef()
    g.Unpack(g.feed([5, 6]), num=2, name="parts")
    assert_same(g.run(graphweld), {"parts": np.int32(5), "parts:1": np.int32(6)})


def test_named_outputs_leave_out_the_rest_of_the_graph(graphweld):
    g = layer()
    g.SoftmaxCrossEntropyWithLogits("y", g.Placeholder(dtype=FLOAT))
    got = g.run(graphweld, "--outputs", "dense/MatMul:0")
    assert_same(got, {"dense/MatMul:0": np.float32([[-3], [11]])})
    assert "there is no tensor 'w' to give" in error_of(g, graphweld, "--outputs", "w")
    message = error_of(g, graphweld, "--outputs", "y:1")
    assert message == "node 'y' (Relu): its output 1 is needed, but it gives only 1"


def test_a_long_chain(graphweld):
    g = layer()
    last = "y"
    for _ in range(20_000):
        last = g.Identity(last)
    g.nodes.reverse()
    assert_same(g.run(graphweld), {last: g.wanted["y"]})


def test_constants_in_typed_fields_repeat_their_last_value(graphweld):
    g = GraphDef()
    for want, data in [
        (np.float32([[1, 2], [2, 2]]), field(5, struct.pack("<2f", 1, 2))),
        (np.float32([[3, 3, 3]]), field(5, 3.0)),
        (np.float32([0, 0]), b""),
        (np.float32([]), b""),
        (np.float64([0.1]), field(6, struct.pack("<d", 0.1))),
        (np.float16([1, -2, -2]), field(13, 0x3C00) + field(13, 0xC000)),
        (np.int8([-3, 4, 4]), field(7, varint(-3) + varint(4))),
        (np.uint16([65535]), field(7, 65535)),
        (np.array(-5, np.int32), field(7, -5)),
        (np.int64([-(2**40)] * 2), field(10, -(2**40))),
        (np.bool([0, 1, 1]), field(11, 0) + field(11, 1)),
        (np.uint32([2**32 - 1]), field(16, 2**32 - 1)),
        (np.uint64([2**63]), field(17, 2**63)),
    ]:
        value = tensor_attribute(want.dtype.name, want.shape, data)
        g.expect(g.Const(value=value, dtype=want.dtype), want)
    g.check(graphweld)


def test_a_repeated_constant_is_never_expanded(graphweld):
    g = GraphDef()
    huge = g.Const(value=tensor_attribute("float32", [2**40], field(5, 7.0)), dtype=FLOAT)
    g.Slice(huge, [5], [2], name="y")
    assert_same(g.run(graphweld), {"y": np.float32([7, 7])})


def learning_phase(g, condition):
    """A layer as tf.cond writes it, with a half for training that we can't run."""
    switch = g.Switch(condition, condition)
    when_false, when_true = g.Identity(switch), g.Identity(switch + ":1")
    x = g.Switch(g.feed([1.0, 2.0]), g.Identity(condition), name="switch")
    noise = g.RandomShuffle(g.constant([2], "^" + when_true), name="noise")
    scaled = g.Mul(x, g.constant(3.0, "^" + when_false))
    g.Merge(g.Mul(x + ":1", noise), scaled, N=2, name="y")


def test_a_branch_that_a_constant_turns_off_is_dropped(graphweld):
    g = GraphDef()
    learning_phase(g, g.PlaceholderWithDefault(False, shape=()))
    assert_same(g.run(graphweld), {"y": np.float32([3, 6])})
    assert "'noise' is in a branch that never runs" in error_of(g, graphweld, "--outputs", "noise")

    g = GraphDef()
    learning_phase(g, g.constant(True))
    assert error_of(g, graphweld) == "unsupported operator: RandomShuffle (node 'noise')"

    g = GraphDef()
    g.Neg(g.Switch(1.0, g.feed(True)))
    assert "only on a constant condition, but this one is computed" in error_of(g, graphweld)


def test_an_old_placeholder_with_no_sizes_has_any_rank(graphweld):
    g = GraphDef(version=21)
    g.Neg(g.Placeholder(dtype=FLOAT, shape=(), name="x"), name="y")
    g.feeds["x"] = np.float32([1, 2])
    assert_same(g.run(graphweld), {"y": np.float32([-1, -2])})
    assert_same(g.run(graphweld, "--shape", "x=2"), {"y": np.float32([-1, -2])})


def test_all_unsupported_operators_are_listed_at_once(graphweld):
    g = layer()
    g.Cholesky(g.Qr(g.Cholesky("y", name="a"), name="b"), name="c")
    message = "unsupported operators: Cholesky (node 'a' and 1 more), Qr (node 'b')"
    assert error_of(g, graphweld) == message


def test_a_while_loop_is_refused_by_name(graphweld):
    g = GraphDef()
    state = g.Merge(g.Enter(g.feed(0)), "next")
    switch = g.Switch(state, g.LoopCond(g.Less(state, 3)))
    g.NextIteration(g.AddV2(switch + ":1", 1), name="next")
    g.Exit(switch)
    assert error_of(g, graphweld).startswith("unsupported operators: Enter (node 'Enter_1'), Exit")


@pytest.mark.parametrize("variable", ["VariableV2", "VarHandleOp"])
def test_an_unfrozen_graph(variable, graphweld):
    g = layer()
    g.Mul("y", g.Identity(getattr(g, variable)(name="w")))
    assert f"isn't frozen: node 'w' ({variable}) reads a variable" in error_of(g, graphweld)


META_GRAPH = field(1, field(2, field(1, field(1, "Const")))) + field(2, layer().serialised())
SAVED_MODEL = field(1, 1) + field(2, META_GRAPH)
RELATIVES = {
    "a SavedModel": SAVED_MODEL,
    "a SavedModel;": b"saved_model_schema_version: 1\n",
    "a checkpoint's meta graph": META_GRAPH,
    "a checkpoint, which": bytes(40) + struct.pack("<Q", 0xDB4775248B80FB57),
    "a checkpoint, which holds": b'model_checkpoint_path: "model.ckpt"\n',
    "a graph in text form": b'node {\n  name: "x"\n}\n',
    "a graph in text form (": b'\xef\xbb\xbf# A note\r\n\r\nnode {\r\n  name: "x"\r\n}\r\n',
    "one that is truncated": layer().serialised()[:-20],
}


@pytest.mark.parametrize("kind", RELATIVES)
def test_other_tensorflow_files_are_called_what_they_are(kind, graphweld):
    Path("file").write_bytes(RELATIVES[kind])
    for words in [["inspect", "file"], ["compile", "file", "-o", "model.weld"]]:
        message = graphweld.error(*words)
        assert f"file: expected a frozen TensorFlow graph, but found {kind}" in message


def test_a_saved_model_folder(graphweld):
    Path("export").mkdir()
    Path("export/saved_model.pb").write_bytes(SAVED_MODEL)
    assert "but found a SavedModel; freeze" in graphweld.error("inspect", "export")


def stored(dtype, sizes, data):
    return lambda g: g.Neg(g.Const(value=tensor_attribute(dtype, sizes, data)))


def conv(**attributes):
    image, weights = np.ones((1, 2, 2, 4), FLOAT), np.ones((1, 1, 4, 1), FLOAT)
    defaults = {"strides": [1, 1, 1, 1], "padding": "SAME"}
    return lambda g: g.Conv2D(image, weights, **defaults | attributes)


FAULTS = {
    "node 'z' (Neg): nothing defines its input 'w'": lambda g: g.Neg("w", name="z"),
    "nothing defines its input 'y:one'": lambda g: g.Neg("y:one"),
    "two nodes are named 'y'": lambda g: g.Neg("x", name="y"),
    "node 'z' (Neg): it is part of a cycle": lambda g: g.Neg("z", name="z"),
    "input 1 is missing": lambda g: g.AddV2("y"),
    "input 1 ('x') isn't supported": lambda g: g.Neg("y", "x"),
    "the attribute 'fast' isn't supported": lambda g: g.Neg("y", fast=True),
    "the attribute 'alpha' must be a float": lambda g: g.LeakyRelu("y", alpha="much"),
    "'n' must follow from constants": lambda g: g.Sum("y", g.feed(0, name="n")),
    "axis 2 is out of range for rank 2": lambda g: g.Sum("y", 2),
    "expected 4 elements in": lambda g: g.Pad("y", [[1, 1]]),
    "can't split a size of 2 into": lambda g: g.SplitV("x", [1, 2], 1, num_split=2),
    "expected num_split to be from 1": lambda g: g.Split(1, "x", num_split=0),
    "a slice from 2 to 2 is outside": lambda g: g.StridedSlice(
        [1, 2], [2], [3], [1], shrink_axis_mask=1
    ),
    "with 1 for the batch and the channels, but got [2, 1, 1, 1]": conv(strides=[2, 1, 1, 1]),
    "data_format = 'NCHW_VECT_C' isn't supported": conv(data_format="NCHW_VECT_C"),
    "in 'explicit_paddings'": conv(padding="EXPLICIT"),
    "its sizes need 8 bytes, but it holds 4": stored("float32", [2], field(4, bytes(4))),
    "its sizes need 1 elements, but it holds 2": stored("int32", [1], field(7, 1) * 2),
    "string elements aren't supported": stored("object", [1], field(8, "word")),
    "input 'text' has the type string": lambda g: g.Placeholder(dtype=np.dtype("O"), name="text"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_node_is_named(message, graphweld):
    g = layer()
    FAULTS[message](g)
    assert message in error_of(g, graphweld)
