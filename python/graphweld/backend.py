"""Implements `onnx.backend`, ONNX's interface to engines and to its conformance tests."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper
from onnx.backend import base

import graphweld


class BackendRep(base.BackendRep):
    """A model, compiled at once unless an input must be constant, as one that gives an axis must.

    Such a model is compiled at its first run, and again whenever that input's value changes.

    Attributes:
        program: The `graphweld.Program` behind it, or None while it waits for a first run.
        bound: The inputs that were made constants, with their values.
    """

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        self.program: graphweld.Program | None = None
        self.bound: dict[str, NDArray[Any]] = {}
        self._model = model
        self._options = options
        stored = {tensor.name for tensor in model.graph.initializer}
        self._input_names = [port.name for port in model.graph.input if port.name not in stored]
        with contextlib.suppress(graphweld.ValuesNeededError):
            self.program = graphweld.compile(model, **options)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes arrays by name, in order, or one alone. The result indexes both ways."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            inputs = _by_name(self._input_names, arrays)
        is_current = all(np.array_equal(inputs.get(name, []), x) for name, x in self.bound.items())
        if self.program is None or not is_current:
            self.program = self._compile_for(inputs)
        outputs = self.program.run({k: x for k, x in inputs.items() if k not in self.bound})
        names = [port.name for port in self.program.outputs]
        return base.namedtupledict("Outputs", names)(*(outputs[name] for name in names))

    def _compile_for(self, inputs: Mapping[str, Any]) -> graphweld.Program:
        values: dict[str, NDArray[Any]] = {}
        while True:
            try:
                program = graphweld.compile(self._model, values=values, **self._options)
            except graphweld.ValuesNeededError as error:
                if not set(error.inputs) <= inputs.keys() - values.keys():
                    raise
                values |= {name: np.array(inputs[name]) for name in error.inputs}
            else:
                self.bound = values
                return program


def _by_name(names: Sequence[str], arrays: Sequence[Any]) -> dict[str, Any]:
    if len(arrays) != len(names):
        raise graphweld.Error(f"expected an array for each of {names}, but found {len(arrays)}")
    return dict(zip(names, arrays, strict=True))


class Backend(base.Backend):
    """The keywords of its methods go to `graphweld.compile`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise graphweld.Error(f"device: expected 'CPU', but found {device!r}")
        # ONNX's test runner passes its tolerances along with the options.
        options = {name: value for name, value in kwargs.items() if name not in ("atol", "rtol")}
        return BackendRep(model, options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Compiles and runs one node, at `opset_version` or at ONNX's newest."""
        if not isinstance(inputs, Mapping):
            inputs = _by_name([name for name in node.input if name], inputs)
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        graph = helper.make_graph([node], node.op_type, ports, results)
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
