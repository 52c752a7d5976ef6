"""Makes the fp16, int8 and int4 rows from exported fp32 models. It needs no PyTorch."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

from bench.errors import BenchError, exit_with
from bench.models import Arrays, Model, load_arrays, models_folder, save_arrays, select
from bench.photographs import CALIBRATION, photographs
from bench.worker import onnxruntime_options

BLOCK = 32


def _stored_tensors(graph: onnx.GraphProto) -> Iterator[tuple[str, TensorProto]]:
    yield from ((tensor.name, tensor) for tensor in graph.initializer)
    for node in graph.node:
        yield from ((node.output[0], each.t) for each in node.attribute if each.HasField("t"))


def retype(model: onnx.ModelProto, old: int, new: int) -> None:
    """Changes every float of one type to another, but for the scales that Resize needs as fp32."""
    graph = model.graph
    kept = {name for node in graph.node if node.op_type == "Resize" for name in node.input[1:]}
    dtype = helper.tensor_dtype_to_np_dtype(new)
    for name, tensor in _stored_tensors(graph):
        if tensor.data_type == old and name not in kept:
            values = numpy_helper.to_array(tensor)
            largest = np.finfo(np.float16).max
            values = np.where(np.isinf(values), values, np.clip(values, -largest, largest))
            tensor.CopyFrom(numpy_helper.from_array(values.astype(dtype), tensor.name))
    for attribute in (each for node in graph.node for each in node.attribute):
        if attribute.name == "to" and attribute.i == old:
            attribute.i = new
    for port in [*graph.input, *graph.output]:
        if port.type.tensor_type.elem_type == old:
            port.type.tensor_type.elem_type = new
    del graph.value_info[:]


def _save(model: onnx.ModelProto, path: Path) -> None:
    """Moves the weights out of `model`, into a file beside it."""
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")


def _floats_as(arrays: Arrays, dtype: type[np.floating]) -> Arrays:
    return {name: x.astype(dtype) if x.dtype.kind == "f" else x for name, x in arrays.items()}


def _write_cases(source: Model, model: Model, judge: Path, floats: type[np.floating]) -> None:
    """The expected outputs are ONNX Runtime's for `judge`, which takes and gives fp32."""
    session = onnxruntime.InferenceSession(judge, onnxruntime_options(threads=0))
    names = [output.name for output in session.get_outputs()]
    for original in source.cases():
        case = Model(model.folder, original.case)
        case.inputs.parent.mkdir(exist_ok=True)
        inputs = _floats_as(load_arrays(original.inputs), floats)
        outputs = session.run(names, _floats_as(inputs, np.float32))
        save_arrays(case.inputs, inputs)
        save_arrays(case.expected, _floats_as(dict(zip(names, outputs, strict=True)), floats))


def to_fp16(source: Model, model: Model) -> None:
    proto = onnx.load(source.onnx)
    retype(proto, TensorProto.FLOAT, TensorProto.FLOAT16)
    _save(proto, model.onnx)
    proto = onnx.load(model.onnx)
    retype(proto, TensorProto.FLOAT16, TensorProto.FLOAT)
    with tempfile.TemporaryDirectory(dir=model.folder) as folder:
        _save(proto, Path(folder) / "wide.onnx")
        del proto
        _write_cases(source, model, Path(folder) / "wide.onnx", np.float16)


class _Photographs:
    def __init__(self) -> None:
        self.feeds = iter(photographs(CALIBRATION))

    def get_next(self) -> Arrays | None:
        return next(self.feeds, None)


def to_int8(source: Model, model: Model) -> None:
    """By ONNX Runtime's static quantiser: QDQ, u8 activations, and i8 weights for each channel."""
    quantization.quantize_static(
        source.onnx,
        model.onnx,
        _Photographs(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    _write_cases(source, model, model.onnx, np.float32)


def to_int4(source: Model, model: Model) -> None:
    """Each MatMul with stored weights becomes a MatMulNBits, symmetric in blocks."""
    proto = onnx.load(source.onnx)
    stored = {tensor.name: tensor for tensor in proto.graph.initializer}
    for node in proto.graph.node:
        tensor = stored.get(node.input[-1]) if node.op_type == "MatMul" else None
        if tensor is None or len(tensor.dims) != 2 or tensor.dims[0] % BLOCK:
            continue
        depth, columns = tensor.dims
        blocks = np.ascontiguousarray(numpy_helper.to_array(tensor).T).reshape(columns, -1, BLOCK)
        scales = np.maximum(np.abs(blocks).max(axis=2, keepdims=True), 1e-20) / 7
        codes = (np.rint(blocks / scales) + 8).astype(np.uint8)
        name = tensor.name
        tensor.CopyFrom(numpy_helper.from_array(codes[..., ::2] | codes[..., 1::2] << 4, name))
        proto.graph.initializer.append(numpy_helper.from_array(scales[..., 0], f"{name}_scales"))
        sizes = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK}
        inputs = [*node.input, f"{name}_scales"]
        node.CopyFrom(helper.make_node("MatMulNBits", inputs, node.output, node.name, **sizes))
        node.domain = "com.microsoft"
    proto.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    del proto.graph.value_info[:]
    _save(proto, model.onnx)
    _write_cases(source, model, model.onnx, np.float32)
    allow_bytes(model)


def allow_bytes(model: Model) -> None:
    """A second graph over the same weights, at the accuracy level that published models have."""
    proto = onnx.load(model.onnx, load_external_data=False)
    for node in proto.graph.node:
        if node.op_type == "MatMulNBits":
            node.attribute.append(helper.make_attribute("accuracy_level", 4))
    onnx.save(proto, model.folder / "model.allowing.onnx")


# Each row, with the export that it is made from.
ROWS: dict[str, tuple[str, Callable[[Model, Model], None]]] = {
    "resnet50-int8": ("resnet50-torchscript", to_int8),
    "mobilenetv2-int8": ("mobilenetv2-torchscript", to_int8),
    "tinyllama-int4": ("tinyllama-cached", to_int4),
    "tinyllama-fp16": ("tinyllama-cached", to_fp16),
} | {
    f"{family}-fp16": (f"{family}-torchscript", to_fp16)
    for family in (
        *("resnet50", "densenet121", "inceptionv3", "image-unet", "diffusion-unet"),
        *("bert-base", "bert-large", "distilgpt2", "dlrm"),
    )
}


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m bench.export.reduced", description=__doc__)
    parser.add_argument("models", nargs="*", help="such as resnet50 or tinyllama-int4 (all)")
    for name in select(parser.parse_args().models, ROWS):
        export, convert = ROWS[name]
        source, folder = Model(models_folder() / export), models_folder() / name
        if not source.onnx.exists():
            raise BenchError(f"{name} is made from {export}; `make models` exports it")
        if not folder.exists():
            print(f"making {name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as staging:
                model = Model(Path(staging) / name)
                model.folder.mkdir()
                convert(source, model)
                model.folder.rename(folder)
        print(folder)
    return True


if __name__ == "__main__":
    exit_with(main)
