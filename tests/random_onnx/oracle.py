"""ONNX Runtime, as the judge of whole models and of single nodes."""

import functools

import numpy as np
import onnx
import onnxruntime
from onnx import helper

TOLERANCE = 1e-4


class RefusedError(Exception):
    """ONNX Runtime doesn't run a model."""


def tensor_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def model_of(graph, opset):
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def names_read(node):
    """A node's inputs, and what its branches or its body take from the scopes around them."""
    names = [name for name in node.input if name]
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {port.name for port in graph.input}
        own.update(name for inner in graph.node for name in inner.output)
        names += [name for inner in graph.node for name in names_read(inner) if name not in own]
    return list(dict.fromkeys(names))


@functools.lru_cache(maxsize=512)
def _session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False
    # Buffers are otherwise shared between values whose sizes have the same names.
    options.enable_mem_reuse = False
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def run_model(model, runs):
    """The list of outputs for each of `runs`, which are feeds."""
    try:
        session = _session(model.SerializeToString())
        return [session.run(None, feeds) for feeds in runs]
    except Exception as error:  # Its exceptions have no other base in common.
        raise RefusedError(str(error)) from None


def run_node(node, opset, runs):
    """The same for one node. Each run gives what the node reads by name, a sequence as a list."""
    ports = [
        helper.make_tensor_sequence_value_info(name, onnx.TensorProto.FLOAT, None)
        if isinstance(value, list)
        else helper.make_tensor_value_info(name, tensor_type(value.dtype), None)
        for name, value in runs[0].items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    return run_model(model_of(helper.make_graph([node], "node", ports, outputs), opset), runs)


def difference(got, want, tolerance=TOLERANCE):
    """None, or how two arrays differ: in a word, and in detail."""
    if got.dtype != want.dtype:
        return "type", f"{got.dtype}, not {want.dtype}"
    if got.shape != want.shape:
        return "shape", f"{list(got.shape)}, not {list(want.shape)}"
    is_float = want.dtype.kind == "f"
    agrees = abs(got - want) <= tolerance * (1 + abs(want)) if is_float else got == want
    if agrees.all():
        return None
    index = tuple(np.argwhere(~agrees)[0].tolist())
    return "value", f"{got[index]}, not {want[index]}, at {list(index)} of {list(want.shape)}"
