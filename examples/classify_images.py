"""Names what photographs show, with the ResNet-50 that resnet50_graph.py writes.

Needs: pip install pillow
"""

import argparse
import json

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import graphweld

# The statistics of ImageNet's pixels, which the network was trained to expect.
MEAN = np.array([0.485, 0.456, 0.406])
DEVIATION = np.array([0.229, 0.224, 0.225])


def read_image(path: str) -> NDArray[np.float32]:
    """The middle of a photograph, as 3x224x224."""
    with Image.open(path) as file:
        upright = ImageOps.exif_transpose(file).convert("RGB")
    middle = ImageOps.fit(upright, (256, 256), Image.Resampling.BICUBIC).crop((16, 16, 240, 240))
    pixels = np.asarray(middle) / 255
    return np.asarray((pixels - MEAN) / DEVIATION, np.float32).transpose(2, 0, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the .onnx file")
    parser.add_argument("images", nargs="+")
    options = parser.parse_args()

    program = graphweld.compile(options.model, batch=1)
    labels = json.loads(program.metadata["labels"])
    for path in options.images:
        [probabilities] = program.run({"image": read_image(path)[None]})["probabilities"]
        best = probabilities.argmax()
        print(f"{probabilities[best]:.4f}\t{labels[best]}\t{path}")
