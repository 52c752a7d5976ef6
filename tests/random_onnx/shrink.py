"""Makes a failing case small, while it fails in the same way."""

import onnx
from onnx import helper

from tests.random_onnx import oracle
from tests.random_onnx.generator import Case


def _port(case, name):
    """Declares a tensor truly, with a name for each size that varies."""
    arrays = [run[name] for run in case.runs]
    shape = None
    if len({array.ndim for array in arrays}) == 1:
        axes = enumerate(zip(*(array.shape for array in arrays), strict=True))
        shape = [sizes[0] if len(set(sizes)) == 1 else f"{name}_{axis}" for axis, sizes in axes]
    return helper.make_tensor_value_info(name, oracle.tensor_type(arrays[0].dtype), shape)


def _cut(case, outputs, new_input=None):
    """The nodes that `outputs` need, when `new_input` is given and no longer computed."""
    graph = case.model.graph
    needed, nodes = set(outputs), []
    for node in reversed(graph.node):
        if needed.intersection(node.output) - {new_input}:
            nodes.insert(0, node)
            needed.update(oracle.names_read(node))
    made = {name for node in nodes for name in node.output}
    inputs = [port for port in graph.input if port.name in needed]
    if new_input in needed - made:
        inputs.append(_port(case, new_input))
    declared = {port.name: port for port in graph.output}
    smaller = helper.make_graph(
        nodes,
        graph.name,
        inputs,
        [declared.get(name) or _port(case, name) for name in outputs],
        [tensor for tensor in graph.initializer if tensor.name in needed],
        value_info=[port for port in graph.value_info if port.name in made - set(outputs)],
    )
    return Case(oracle.model_of(smaller, case.model.opset_import[0].version), case.runs)


def _tensors(case):
    nodes = [node for node in case.model.graph.node if node.op_type != "Constant"]
    return [name for node in nodes for name in node.output if name in case.runs[0]]


def _outputs(case):
    return [port.name for port in case.model.graph.output]


def shrink(case, fails):
    """A smaller case of which `fails` still holds."""

    def keep(candidate):
        nonlocal case
        try:
            holds = fails(candidate)
        except oracle.RefusedError:
            return False
        case = candidate if holds else case
        return holds

    # The first tensor that fails alone, or else the outputs that fail together.
    if not any(keep(_cut(case, [name])) for name in _tensors(case)):
        for name in _outputs(case):
            others = [other for other in _outputs(case) if other != name]
            if others:
                keep(_cut(case, others))
    for name in reversed(_tensors(case)):
        if name in _tensors(case) and name not in _outputs(case):
            keep(_cut(case, _outputs(case), name))
    undeclared = onnx.ModelProto()
    undeclared.CopyFrom(case.model)
    undeclared.graph.ClearField("value_info")
    keep(Case(undeclared, case.runs))
    any(keep(Case(case.model, [run])) for run in case.runs)
    return case
