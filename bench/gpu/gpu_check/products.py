"""Single products, for the matrix instructions and the packed weights that no network here has."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .networks import Network

# ONNX's numbers.
_FLOAT, _INT4, _INT8 = 1, 22, 3
_BLOCK = 32


def _whole(net: Network, most: int, *shape: int) -> NDArray[Any]:
    return np.asarray(np.round(net.noise(1, *shape) * most / 2).clip(-most - 1, most))


def _rounded(rows: int, depth: int, columns: int, compute: str, factor: float) -> Network:
    """Its operands lose nothing by rounding, so it keeps the tolerance of fp32."""
    net = Network(np.float32, rows, depth)
    net.inputs["x"], net.compute = _whole(net, 127, rows, depth), compute
    net.add("MatMul", "x", net.constant(factor * _whole(net, 127, depth, columns)))
    return net


def _bytes(rows: int, depth: int, columns: int) -> Network:
    net = Network(np.float32, rows, depth, bound=256)
    net.inputs["x"] = net.inputs["x"].astype(np.uint8)
    weights = net.constant(_whole(net, 127, depth, columns).astype(np.int8))
    net.add("Cast", net.add("MatMulInteger", "x", weights), to=_FLOAT)
    return net


def _packed(rows: int, depth: int, columns: int, bits: int) -> Network:
    """Many rows take the weights in tiles, and a single one has a kernel of another kind."""
    net = Network(np.float16, rows, depth)
    most = 2 ** (bits - 1) - 1

    def product(x: str) -> str:
        codes = net.constant(_whole(net, most, depth, columns).astype(np.int8))
        packed = net.add("Cast", codes, to=_INT4 if bits == 4 else _INT8)
        scales = net.weights(depth * most, depth // _BLOCK, columns)
        weights = net.add("DequantizeLinear", packed, scales, axis=0, block_size=_BLOCK)
        return net.add("MatMul", x, weights)

    net.add("Concat", product("x"), product(net.input("row", net.noise(1, 1, depth))), axis=0)
    return net


def products(scale: int) -> dict[str, Network]:
    sizes = 50 * scale, 128 * scale, 72 * scale
    return {
        "product in bf16": _rounded(*sizes, "bf16", 1),
        # Weights past the range of fp16 are multiplied in TF32.
        "product in tf32": _rounded(*sizes, "fp16", 2.0**20),
        "product of bytes": _bytes(*sizes),
        "product with 4-bit weights": _packed(*sizes, 4),
        "product with 8-bit weights": _packed(*sizes, 8),
    }
