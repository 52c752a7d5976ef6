"""Draws the shapes that real models have.

Limits count elements or multiplies, never time, so that a draw is the same on every machine.
"""

import math

from bench.layers.net import Dynamic, Net, Shape, require

BATCHES = 1, 1, 1, 1, 1, 2, 3, 4, 8, 16, 32
CHANNELS = 1, 2, 3, 4, 8, 12, 16, 21, 24, 32, 40, 48, 64, 80, 96, 128, 144, 192, 255, 256, 320, 384
CHANNELS_OF_DEEP_LAYERS = 512, 672, 960, 1024, 1280, 2048
SIDES = {
    1: (50, 100, 128, 250, 400, 512, 1000, 1500, 3000, 4096, 16000, 22050, 48000),
    2: (7, 8, 13, 14, 16, 19, 20, 28, 32, 40, 56, 64, 75, 80, 112, 128, 160, 224, 256, 320, 512),
    3: (4, 7, 8, 14, 16, 24, 28, 32, 48, 64),
}
LENGTHS = 1, 4, 7, 16, 32, 50, 64, 77, 100, 128, 197, 256, 384, 512, 1000, 1500
WIDTHS = 16, 48, 64, 80, 96, 128, 200, 256, 312, 384, 512, 576, 768, 1000, 1024, 1536, 2048
ROWS = 1, 8, 49, 100, 256, 1000, 1024, 3000, 8400, 25200
COLUMNS = 2, 3, 4, 10, 21, 64, 80, 91, 256, 1000, 1024, 2048, 30522, 50257
FEWEST_ELEMENTS = 50_000


def within(work: float, least: float, most: float) -> None:
    require(least <= work <= most)


def channels(net: Net) -> int:
    return net.pick(*CHANNELS, *CHANNELS_OF_DEEP_LAYERS)


def batch(net: Net) -> int:
    return net.open_size("n", net.pick(*BATCHES))


def length(net: Net, name: str = "t") -> int:
    return net.open_size(name, net.pick(*LENGTHS))


def spatial_rank(net: Net) -> int:
    return net.pick(1, 1, 2, 2, 2, 2, 2, 2, 3)


def image(net: Net, rank: int = 0, least: float = FEWEST_ELEMENTS, most: float = 2e6) -> list[int]:
    """A batch, channels, and `rank` more axes."""
    rank = rank or spatial_rank(net)
    while True:
        sides = [net.pick(*SIDES[rank])] * rank
        if net.chance(0.3):
            sides[0] = net.pick(*SIDES[rank])
        if net.chance(0.6):
            sides = list(map(net.open_size, "dhw"[-rank:], sides))
        shape = [batch(net), channels(net), *sides]
        if least <= math.prod(shape) <= most:
            return shape


def tokens(net: Net, least: float = FEWEST_ELEMENTS, most: float = 2e6) -> list[int]:
    """A batch, a length and a width."""
    while True:
        shape = [batch(net), length(net), net.pick(*WIDTHS)]
        if least <= math.prod(shape) <= most:
            return shape


def matrix(net: Net, least: float = FEWEST_ELEMENTS, most: float = 2e6) -> list[int]:
    while True:
        rows, columns = net.pick(*ROWS), net.pick(*COLUMNS)
        if least <= rows * columns <= most:
            return [
                net.open_size("n", rows),
                net.open_size("c", columns) if net.chance(0.3) else columns,
            ]


def tensor(net: Net, least: float = FEWEST_ELEMENTS, most: float = 2e6) -> list[int]:
    if net.chance(0.5):
        return image(net, least=least, most=most)
    return net.pick(tokens, matrix)(net, least, most)


def long_axis(net: Net, shape: Shape, least: int = 2) -> int:
    """An axis of at least that size."""
    axes = [axis for axis, size in enumerate(shape) if size >= least]
    require(axes)
    return net.pick(*axes)


def replaced(shape: Shape, axis: int, size: int) -> list[int]:
    return [*shape[:axis], size, *shape[axis + 1 :]]


def is_fixed(shape: Shape) -> bool:
    return not any(isinstance(size, Dynamic) for size in shape)
