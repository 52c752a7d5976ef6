"""The photographs that scikit-image ships, as inputs for an ImageNet classifier."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np
from PIL import Image, ImageOps

from bench.models import Arrays

CALIBRATION = ["astronaut.png", "camera.png", "coins.png", "grass.png", "motorcycle_left.png"]
HELD_OUT = ["chelsea.png", "coffee.png", "rocket.jpg", "brick.png", "ihc.png", "clock_motion.png"]

MEAN = np.array([0.485, 0.456, 0.406])
DEVIATION = np.array([0.229, 0.224, 0.225])


def photographs(names: Sequence[str]) -> list[Arrays]:
    """Four views of each: the whole and its middle, each also mirrored."""
    feeds = []
    for name in names:
        with Image.open(str(files("skimage") / "data" / name)) as file:
            image = file.convert("RGB")
        for border in (0, 0.2):
            pixels = np.asarray(ImageOps.fit(image, (224, 224), bleed=border)) / 255
            planes = ((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)[None]
            feeds += [
                {"image": x.astype(np.float32, order="C")} for x in (planes, planes[..., ::-1])
            ]
    return feeds
