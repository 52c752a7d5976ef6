"""Networks that take an image."""

from collections.abc import Callable

import timm
import torch
import torchvision
import transformers

from bench.export.networks import Network, Positional, Sizes, well_conditioned
from bench.export.random_weights import calibrated, normal
from bench.export.yolo import YoloV5s
from bench.models import Arrays


def timm_classifier(name: str, side: int) -> Network:
    """One of timm's classifiers, with its published weights."""
    return _image_network(timm.create_model(name, pretrained=True).eval(), side)


def transformers_classifier(repository: str, side: int) -> Network:
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    return _image_network(Positional(model, ["pixel_values"], ["logits"]), side)


def random_torchvision(name: str, side: int, **options: object) -> Network:
    return _random_network(lambda: torchvision.models.get_model(name, **options), side)


def random_timm(name: str, side: int) -> Network:
    return _random_network(lambda: timm.create_model(name), side)


def random_yolo() -> Network:
    return _random_network(YoloV5s, 640, output="detections")


def _random_network(
    build: Callable[[], torch.nn.Module], side: int, output: str = "logits"
) -> Network:
    return well_conditioned(_image_network(calibrated(build, side), side, output))


def _image_network(module: torch.nn.Module, side: int, output: str = "logits") -> Network:
    def make_inputs(sizes: Sizes) -> Arrays:
        return {"image": normal(sizes.batch, 3, sizes.height or side, sizes.width or side)}

    axes = {"image": {0: "batch", 2: "height", 3: "width"}, output: {0: "batch"}}
    return Network(module, make_inputs, [output], axes)
