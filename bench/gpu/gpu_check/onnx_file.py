"""A network as an ONNX model."""

from pathlib import Path
from typing import BinaryIO

import onnx
from onnx import helper, numpy_helper

from .networks import Network, Node

_LEAST_EXTERNAL_BYTES = 1 << 16


def _nodes_for(node: Node) -> list[onnx.NodeProto]:
    operands, inner = node.operands, f"{node.result}_inner"
    if node.operator == "Silu":
        steps = [("Sigmoid", operands, inner), ("Mul", [*operands, inner], node.result)]
    elif node.operator == "Linear" and len(operands) == 3:
        steps = [("MatMul", operands[:2], inner), ("Add", [inner, operands[2]], node.result)]
    else:
        steps = [("MatMul" if node.operator == "Linear" else node.operator, operands, node.result)]
    return [helper.make_node(op, given, [result], **node.attributes) for op, given, result in steps]


def to_onnx(network: Network, data: BinaryIO | None = None) -> onnx.ModelProto:
    """Large constants go to `data`, if there is such a file."""
    constants = []
    for name, array in network.constants.items():
        if data is None or array.nbytes < _LEAST_EXTERNAL_BYTES:
            constants.append(numpy_helper.from_array(array, name))
            continue
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = onnx.TensorProto(name=name, data_type=kind, dims=array.shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        place = {"location": Path(data.name).name, "offset": data.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        data.write(array.data)
        constants.append(tensor)
    inputs = []
    for name, array in network.inputs.items():
        shape: list[int | str] = list(array.shape)
        if name in network.states:
            shape[2] = "past"
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        inputs.append(helper.make_tensor_value_info(name, kind, shape))
    outputs = [onnx.ValueInfoProto(name=x) for x in (network.output, *network.states.values())]
    nodes = [each for node in network.nodes for each in _nodes_for(node)]
    graph = helper.make_graph(nodes, "network", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=11)


def write_onnx(network: Network, folder: Path) -> Path:
    with (folder / "model.data").open("wb") as data:
        onnx.save(to_onnx(network, data), folder / "model.onnx")
    return folder / "model.onnx"
