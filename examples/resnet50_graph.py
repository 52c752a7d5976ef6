"""Writes ResNet-50 as an ONNX model with its published weights, without PyTorch.

Needs: pip install huggingface_hub onnx safetensors
"""

import argparse
import json
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

REPOSITORY = "microsoft/resnet-50"


class Network:
    def __init__(self) -> None:
        self.weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def conv_norm(self, x: str, layer: str, stride: int = 1) -> str:
        weight = f"{layer}.convolution.weight"
        padding = self.weights[weight].shape[-1] // 2
        x = self.add("Conv", x, weight, strides=[stride] * 2, pads=[padding] * 4)
        parts = ["weight", "bias", "running_mean", "running_var"]
        return self.add("BatchNormalization", x, *(f"{layer}.normalization.{p}" for p in parts))

    def bottleneck(self, x: str, block: str, stride: int) -> str:
        y = self.add("Relu", self.conv_norm(x, f"{block}.layer.0"))
        y = self.add("Relu", self.conv_norm(y, f"{block}.layer.1", stride))
        y = self.conv_norm(y, f"{block}.layer.2")
        if f"{block}.shortcut.convolution.weight" in self.weights:
            x = self.conv_norm(x, f"{block}.shortcut", stride)
        return self.add("Relu", self.add("Add", x, y))


def make_model() -> onnx.ModelProto:
    """Its metadata has the classes' names under "labels", as a JSON list."""
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_bytes())
    net = Network()
    x = net.add("Relu", net.conv_norm("image", "resnet.embedder.embedder", stride=2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(config["depths"]):
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            x = net.bottleneck(x, f"resnet.encoder.stages.{stage}.layers.{block}", stride)
    x = net.add("Flatten", net.add("GlobalAveragePool", x))
    x = net.add("Gemm", x, "classifier.1.weight", "classifier.1.bias", transB=1)
    net.nodes.append(helper.make_node("Softmax", [x], ["probabilities"]))

    labels = [config["id2label"][str(index)] for index in range(len(config["id2label"]))]
    used = sorted(net.weights.keys() & {name for node in net.nodes for name in node.input})
    fp32 = onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        net.nodes,
        "resnet50",
        [helper.make_tensor_value_info("image", fp32, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info("probabilities", fp32, ["batch", len(labels)])],
        [numpy_helper.from_array(net.weights[name], name) for name in used],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"labels": json.dumps(labels)})
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the .onnx file to write")
    onnx.save(make_model(), parser.parse_args().output)
