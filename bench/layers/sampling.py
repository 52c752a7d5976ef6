"""Layers that resample or pad an image, and those that transform a signal."""

import math
from typing import Any

import numpy as np

from bench.layers.net import Array, Net, Outputs, Shape, require
from bench.layers.sizes import batch, image, length, within

TRANSFORMS = "half_pixel", "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"


def resize(net: Net) -> Outputs:
    mode = net.pick("nearest", "nearest", "linear", "linear", "cubic")
    rank = 2 if mode == "cubic" else net.pick(1, 2, 2, 2, 2, 2, 3)
    shape, scale = image(net, rank, 5e3, 1e6), net.pick(2, 2, 2, 2, 4, 8, 1.5, 0.5, 0.35)
    within(math.prod(shape) * scale**rank, 2e4, 3e5 if mode == "cubic" else 2e6)
    require(min(shape[2:]) * scale >= 2)
    attributes: dict[str, Any] = {"coordinate_transformation_mode": net.pick(*TRANSFORMS)}
    if mode == "nearest" and net.chance(0.7):  # As PyTorch exports it.
        attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    elif mode != "nearest" and scale < 1 and rank == 2 and net.chance(0.6):
        attributes = {"antialias": 1}
    x = net.floats(shape)
    if net.chance(0.7):
        return net.node("Resize", x, "", [1.0, 1.0, *[scale] * rank], mode=mode, **attributes)
    sizes = [int(side * scale) for side in shape[2:]]
    axes = list(range(2, len(shape)))
    return net.node("Resize", x, "", "", sizes, axes=axes, mode=mode, **attributes)


def pad(net: Net) -> Outputs:
    shape, mode = image(net), net.pick("constant", "constant", "reflect", "reflect", "edge", "wrap")
    margin, rank = net.pick(1, 1, 2, 3, 4, 15), len(shape) - 2
    require(margin < min(shape[2:]))
    pads = [0, 0, *[net.pick(margin, margin, 0)] * rank, 0, 0, *[margin] * rank]
    return net.node("Pad", net.floats(shape), pads, mode=mode)


def centre_crop(net: Net) -> Outputs:
    shape = image(net, 2)
    sides = [side * net.pick(7, 7, 9) // 8 for side in shape[2:]]
    return net.node("CenterCropPad", net.floats(shape), sides, axes=[2, 3])


def sample_grid(net: Net, shape: Shape, mode: str, padding: str, align_corners: int) -> str:
    """Samples near each pixel, as optical flow does, and never halfway between two."""
    count, _, *sides = shape
    grid_shape = [count, *sides, len(sides)]
    places = np.moveaxis(np.indices(sides)[::-1], 0, -1) + net.integers(grid_shape, -3, 4)
    places = places + net.uniform(grid_shape, -0.4, 0.4)
    extent = np.array(sides[::-1])
    grid = 2 * places / (extent - 1) - 1 if align_corners else (2 * places + 1) / extent - 1
    operands = net.floats(shape), net.feed(grid.astype(np.float32), grid_shape)
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": align_corners}
    return net.node("GridSample", *operands, **attributes)


def grid_sample(net: Net) -> Outputs:
    mode = net.pick("linear", "linear", "linear", "nearest", "cubic")
    shape = image(net, 2, 1e4, 1e5) if mode == "cubic" else image(net, net.pick(2, 2, 3), 1e4, 4e5)
    padding = net.pick("zeros", "zeros", "border", "reflection")
    return sample_grid(net, shape, mode, padding, net.pick(0, 1))


def affine_grid(net: Net) -> Outputs:
    count, side = net.pick(1, 4), net.pick(64, 100, 224)
    theta = net.floats([count, 2, 3])
    return net.node("AffineGrid", theta, [count, 3, side, side], align_corners=net.pick(0, 1))


def boxes_within(net: Net, count: int, side: int, largest: float) -> Array:
    sizes = net.uniform([count, 2], 1, largest)
    corners = net.uniform([count, 2], 0, 1) * (side - 1 - sizes)
    return np.concatenate([corners, corners + sizes], 1)


def align_regions(net: Net, shape: Shape, boxes: Array, count: int, **attributes: Any) -> str:
    operands = net.floats(shape), net.feed(boxes, [count, 4]), net.ints([count], 0, 1)
    return net.node("RoiAlign", *operands, **attributes)


def regions(net: Net) -> Outputs:
    width, side, bins = net.pick(16, 64, 256), net.pick(25, 50, 100), net.pick(7, 7, 14)
    count = net.open_size("n", net.pick(5, 20, 100, 300))
    within(count * width * bins**2, 1e4, 5e5)
    shape, boxes = [1, width, side, side], boxes_within(net, count, side, side / 3)
    if net.chance(0.2):
        rois = net.feed(np.pad(boxes.round(), [(0, 0), (1, 0)]), [count, 5])
        return net.node("MaxRoiPool", net.floats(shape), rois, pooled_shape=[bins, bins])
    attributes = {"output_height": bins, "output_width": bins, "sampling_ratio": net.pick(0, 2)}
    return align_regions(net, shape, boxes, count, **attributes)


def fold(net: Net, shape: Shape, size: int, stride: int) -> str:
    count, width, *sides = shape
    blocks = math.prod((side - size) // stride + 1 for side in sides)
    x = net.floats([count, width * size**2, blocks])
    return net.node("Col2Im", x, sides, [size, size], strides=[stride, stride])


def col2im(net: Net) -> Outputs:
    shape = image(net, 2, 1e4, 5e5)
    size, stride = net.pick((3, 1), (3, 2), (2, 2), (4, 2), (7, 3), (8, 8))
    require(size <= min(shape[2:]) and math.prod(shape) * (size / stride) ** 2 <= 2e6)
    return fold(net, shape, size, stride)


def dft(net: Net) -> Outputs:
    points = net.pick(64, 100, 256, 400, 512, 1000, 1024, 2048, 4096)
    rows, parts = length(net, "n"), net.pick(1, 2)
    within(rows * points * (10 if points & (points - 1) else 1), 2e3, 2e5)
    x = net.floats([rows, net.open_size("t", points) if net.chance(0.5) else points, parts])
    attributes = {"onesided": net.pick(0, 1)} if parts == 1 else {"inverse": net.pick(0, 1)}
    return net.node("DFT", x, **attributes)


def stft(net: Net) -> Outputs:
    size, hop = net.pick((20, 5), (256, 128), (400, 160), (512, 128), (1024, 256), (2048, 512))
    count, samples = batch(net), net.open_size("t", net.pick(4000, 16000, 48000))
    within(count * samples * size / hop * (10 if size & (size - 1) else 1), 2e3, 4e5)
    window = net.node(net.pick("Hann", "Hamming", "Blackman") + "Window", size)
    return net.node("STFT", net.floats([count, samples, 1]), hop, window, size)
