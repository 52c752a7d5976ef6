"""Inputs for models that look at pictures or files, prepared as their own packages do."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from bench.models import Cases
from bench.published.samples import PAGE, PAGE_LINES, PAGE_WORDS, assorted_files, photograph, planes

MAGIKA_BLOCK = 4096
MAGIKA_END = 1024
MAGIKA_PADDING = 256


def objects(_: Path) -> Cases:
    names = ["astronaut.png", "rocket.jpg"]
    return {Path(name).stem: {"image": planes(photograph(name))} for name in names}


def text_regions(_: Path) -> Cases:
    page = photograph(PAGE)
    sizes = [(384, 192), (1472, 736)]
    return {f"page{size[0]}": {"x": 2 * planes(page.resize(size))[None] - 1} for size in sizes}


def _scaled_to_height(image: Image.Image, height: int) -> Image.Image:
    return image.resize((image.width * height // image.height, height))


def _line_batch(lines: Sequence[Image.Image], widest: int) -> NDArray[np.float32]:
    """From -1 to 1, and padded on the right with zeros."""
    scaled = [_scaled_to_height(line, 48) for line in lines]
    width = min(widest, max(line.width for line in scaled))
    batch = np.zeros((len(lines), 3, 48, width), np.float32)
    for slot, line in zip(batch, scaled, strict=True):
        slot[..., : line.width] = 2 * planes(line.resize((min(line.width, width), 48))) - 1
    return batch


def text_directions(_: Path) -> Cases:
    lines = [photograph(PAGE).crop(box) for box in PAGE_LINES]
    turned = [line.rotate(180) for line in lines[:2]]
    return {
        "one-line": {"x": _line_batch(lines[:1], 192)},
        "six-lines": {"x": _line_batch([*lines, *turned], 192)},
    }


def text_lines(_: Path) -> Cases:
    lines = [photograph(PAGE).crop(box) for box in PAGE_LINES]
    return {
        "one-line": {"x": _line_batch(lines[:1], 2000)},
        "three-lines": {"x": _line_batch(lines[1:], 2000)},
    }


def captchas(_: Path) -> Cases:
    page = photograph(PAGE).convert("L")
    words = [planes(_scaled_to_height(page.crop(box), 64)) for box in PAGE_WORDS]
    return {f"width{word.shape[-1]}": {"input1": word[None]} for word in words}


def characters(_: Path) -> Cases:
    """The model's sizes are fixed, so only the picture changes."""
    page = photograph(PAGE)
    pictures = {"page": page, "word": page.crop(PAGE_WORDS[0])}
    squares = {
        name: ImageOps.pad(picture, (416, 416), color=(114, 114, 114), centering=(0, 0))
        for name, picture in pictures.items()
    }
    return {name: {"images": 255 * planes(square)[None]} for name, square in squares.items()}


def _file_ends(path: Path) -> list[int]:
    content = path.read_bytes()
    first = content[:MAGIKA_BLOCK].lstrip()[:MAGIKA_END]
    last = content[-MAGIKA_BLOCK:].rstrip()[-MAGIKA_END:]
    return [*first, *[MAGIKA_PADDING] * (2 * MAGIKA_END - len(first) - len(last)), *last]


def file_contents(_: Path) -> Cases:
    rows = np.array([_file_ends(path) for path in assorted_files()], np.int32)
    return {"one-file": {"bytes": rows[:1]}, "seven-files": {"bytes": rows}}
