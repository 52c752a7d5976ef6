"""Runs a network in eager PyTorch, from the host's memory to the host's, as graphweld does."""

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch.nn import functional

from .networks import Network

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Attention": lambda *qkv, is_causal: functional.scaled_dot_product_attention(
        *qkv, is_causal=bool(is_causal)
    ),
    "Conv": lambda x, filters, bias, pads: functional.conv2d(x, filters, bias, padding=pads[0]),
    "Gelu": functional.gelu,
    "LayerNormalization": lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias),
    "MatMul": torch.matmul,
    "MaxPool": lambda x, kernel_shape, strides: functional.max_pool2d(x, kernel_shape, strides),
    "Mul": torch.mul,
    "ReduceMean": lambda x, axes: x.mean(axes, keepdim=True),
    "Relu": torch.relu,
    "Reshape": torch.reshape,
    "Softmax": lambda x: x.softmax(-1),
    "Transpose": lambda x, perm: x.permute(perm),
}


def describe() -> str:
    device = torch.cuda.get_device_name() if DEVICE == "cuda" else "the CPU"
    return f"PyTorch {torch.__version__} runs on {device}."


def load(network: Network) -> Callable[[], NDArray[Any]]:
    # TF32 would round the operands of fp32 products to 10 bits.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    constants = {
        name: torch.from_numpy(array).to(DEVICE) if array.dtype.kind == "f" else array.tolist()
        for name, array in network.constants.items()
    }

    def run() -> NDArray[Any]:
        with torch.inference_mode():
            values = constants | {"x": torch.from_numpy(network.x).to(DEVICE)}
            for node in network.nodes:
                operands = (values[name] for name in node.operands)
                values[node.result] = OPERATORS[node.operator](*operands, **node.attributes)
            result: NDArray[Any] = values[network.nodes[-1].result].cpu().numpy()
        return result

    return run
