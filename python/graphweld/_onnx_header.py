"""Reads an ONNX model's own description without parsing its weights, and without protobuf."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_MODEL_TEXTS = {2: "producer_name", 4: "domain", 6: "description"}
_GRAPH_TEXTS = {2: "graph_name", 10: "graph_description"}
_MODEL_VERSION, _MODEL_GRAPH = 5, 7
_FIXED_WIDTHS = {1: 8, 5: 4}


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] >= 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def _fields(message: memoryview) -> Iterator[tuple[int, int | memoryview]]:
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type in _FIXED_WIDTHS:
            at += _FIXED_WIDTHS[wire_type]
        elif wire_type == 0:
            value, at = _varint(message, at)
            yield number, value
        elif wire_type == 2:
            length, at = _varint(message, at)
            yield number, message[at : at + length]
            at += length


def _texts(message: memoryview, names: dict[int, str]) -> dict[str, str]:
    return {
        names[number]: str(value, errors="replace")
        for number, value in _fields(message)
        if number in names and isinstance(value, memoryview)
    }


def read_header(model: str | memoryview) -> dict[str, Any]:
    """The fields that are set, by ONNX Runtime's names. The model must be known to parse."""
    if isinstance(model, str):
        with Path(model).open("rb") as file:
            model = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    header: dict[str, Any] = _texts(model, _MODEL_TEXTS)
    for number, value in _fields(model):
        if number == _MODEL_VERSION and isinstance(value, int):
            header["version"] = value
        if number == _MODEL_GRAPH and isinstance(value, memoryview):
            header |= _texts(value, _GRAPH_TEXTS)
    return header
