"""Writes the model of `make demo`: a small convolutional classifier with seeded random weights."""

import argparse
import math

import numpy as np
import onnx
import onnx.parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
demo (float[1, 3, 128, 128] image) => (float[1, 10] probabilities) {
  stem = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (image, stem_weight, stem_bias)
  stem_relu = Relu (stem)
  pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (stem_relu)

  expand = Conv <pads = [1, 1, 1, 1]> (pooled, expand_weight, expand_bias)
  expand_relu = Relu (expand)
  depthwise = Conv <group = 64, pads = [1, 1, 1, 1]> (expand_relu, depthwise_weight, depthwise_bias)
  depthwise_relu = Relu (depthwise)
  project = Conv (depthwise_relu, project_weight, project_bias)
  residual = Add (project, pooled)
  residual_relu = Relu (residual)

  mean = GlobalAveragePool (residual_relu)
  features = Flatten (mean)
  logits = Gemm <transB = 1> (features, logits_weight, logits_bias)
  probabilities = Softmax (logits)
}
"""

WEIGHT_SHAPES = {
    "stem": (32, 3, 3, 3),
    "expand": (64, 32, 3, 3),
    "depthwise": (64, 1, 3, 3),
    "project": (32, 64, 1, 1),
    "logits": (10, 32),
}


def make_model() -> onnx.ModelProto:
    model = onnx.parser.parse_model(GRAPH)
    for node in model.graph.node:
        node.name = node.output[0]

    random = np.random.default_rng(0)
    for layer, shape in WEIGHT_SHAPES.items():
        weight = random.normal(scale=math.prod(shape[1:]) ** -0.5, size=shape)
        bias = random.normal(scale=0.1, size=shape[0])
        for name, array in {f"{layer}_weight": weight, f"{layer}_bias": bias}.items():
            tensor = onnx.numpy_helper.from_array(array.astype(np.float32), name)
            model.graph.initializer.append(tensor)
    onnx.checker.check_model(model, full_check=True)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the .onnx file to write")
    onnx.save(make_model(), parser.parse_args().output)
