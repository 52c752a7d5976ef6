"""Exports one of torchvision's detectors, with its resizing and its choice of boxes."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
import torch
from torchvision.models import detection

from bench.accuracy import FP32_TOLERANCE
from bench.errors import BenchError, exit_with
from bench.export.random_weights import fitted_to
from bench.models import load_arrays
from bench.published.rules import detection_error

CLASS_SPREAD = 2.0
BOX_SPREAD = 0.3

# The deviation that the outputs of each final layer are scaled to. As first drawn, every score
# would be 0 or 1, and every box the whole image.
Spreads = dict[torch.nn.Module, float]


def _ssdlite(images: list[torch.Tensor]) -> tuple[torch.nn.Module, Spreads]:
    build = partial(detection.ssdlite320_mobilenet_v3_large, weights_backbone=None)
    model = fitted_to(build, lambda: images)
    head = model.head
    spreads = {level[-1]: CLASS_SPREAD for level in head.classification_head.module_list}
    return model, spreads | {level[-1]: BOX_SPREAD for level in head.regression_head.module_list}


def _faster_rcnn(images: list[torch.Tensor]) -> tuple[torch.nn.Module, Spreads]:
    build = partial(
        detection.fasterrcnn_resnet50_fpn, weights_backbone=None, min_size=320, max_size=640
    )
    model = fitted_to(build, lambda: images)
    proposer, predictor = model.rpn.head, model.roi_heads.box_predictor
    return model, {
        proposer.cls_logits: 1.0,
        proposer.bbox_pred: BOX_SPREAD,
        predictor.cls_score: CLASS_SPREAD,
        predictor.bbox_pred: BOX_SPREAD,
    }


DETECTORS: dict[str, Callable[[list[torch.Tensor]], tuple[torch.nn.Module, Spreads]]] = {
    "ssdlite": _ssdlite,
    "faster-rcnn": _faster_rcnn,
}


def _scale_final_layers(model: torch.nn.Module, spreads: Spreads, image: torch.Tensor) -> None:
    def scale(layer: torch.nn.Module, _: object, output: torch.Tensor) -> torch.Tensor:
        hooks[layer].remove()  # A layer may serve several levels of a pyramid.
        factor = spreads[layer] / output.std()
        layer.weight *= factor
        layer.bias *= factor
        return output * factor

    hooks = {layer: layer.register_forward_hook(scale) for layer in spreads}
    model([image])


def _check(model: torch.nn.Module, file: Path, images: list[torch.Tensor]) -> None:
    session = onnxruntime.InferenceSession(file)
    for image in images:
        want = {name: tensor.numpy() for name, tensor in model([image])[0].items()}
        got = dict(zip(want, session.run(list(want), {"image": image.numpy()}), strict=True))
        if (error := detection_error(got, want)) > FP32_TOLERANCE:
            raise BenchError(f"the export is {error:.1e} from PyTorch's detections")


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m bench.export.detectors", description=__doc__)
    parser.add_argument("detector", choices=DETECTORS)
    parser.add_argument("photographs", type=Path, help="an .npz of images, to fit and check with")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()

    images = [torch.from_numpy(image) for image in load_arrays(options.photographs).values()]
    with torch.no_grad():
        model, spreads = DETECTORS[options.detector](images)
        _scale_final_layers(model, spreads, images[0])
        outputs = list(model(images[:1])[0])
        axes = {"image": {1: "height", 2: "width"}} | {name: {0: "found"} for name in outputs}
        torch.onnx.export(
            model,
            ([images[0]],),
            options.output,
            input_names=["image"],
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
        # The export finds its scale in fp32 and PyTorch in f64, so at a height that isn't a
        # power of two they may resize to different sizes.
        _check(model.eval(), options.output, [image[:, :256] for image in images[-2:]])
    return True


if __name__ == "__main__":
    exit_with(main)
