"""Keras image classifiers with random weights that behave like trained ones, frozen by TF 2."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from bench.export.frozen.graph import SEED, FrozenGraph

CALIBRATION_IMAGES = 4


def _draw(role: str, shape: tuple[int, ...], random: np.random.Generator) -> Any:
    match role:
        # Centred on zero, each norm and ReLU would amplify rounding errors layer by layer.
        case "gamma":
            return random.uniform(0.4, 0.8, shape)
        case "beta":
            return random.normal(0.5, 0.2, shape)
        case "bias":
            return random.normal(0, 0.1, shape)
        case _:
            return random.normal(0, math.sqrt(2 / math.prod(shape[:-1])), shape)


def _randomise(network: Any, calibration: Any, random: np.random.Generator) -> None:
    """Redraws every parameter, then fits batch-norm statistics to `calibration`."""
    for weight in network.trainable_weights:
        weight.assign(_draw(weight.name, tuple(weight.shape), random).astype(np.float32))
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    network(calibration, training=True)


def classifier(application: str, side: int) -> FrozenGraph:
    """The logits of the `keras.applications` model of this name, for a batch of any size."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(SEED)
    random = np.random.default_rng(SEED)
    shape = (side, side, 3)
    build = getattr(keras.applications, application)
    network = build(input_shape=shape, weights=None, classifier_activation=None)
    _randomise(network, random.standard_normal((CALIBRATION_IMAGES, *shape), np.float32), random)

    function = tf.function(lambda image: network(image, training=False))
    traced = function.get_concrete_function(tf.TensorSpec((None, *shape), name="image"))
    frozen = convert_variables_to_constants_v2(traced)
    return FrozenGraph(
        frozen.graph.as_graph_def().SerializeToString(),
        {"image": random.standard_normal((1, *shape), np.float32)},
        [output.op.name for output in frozen.outputs],
    )
