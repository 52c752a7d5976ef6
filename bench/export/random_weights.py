"""Random weights and inputs that behave like real ones, for architectures with none published."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

SEED = 0


def normal(*shape: int, stream: int = 0) -> NDArray[np.float32]:
    """Seeded values. Inputs of one shape must each have their own `stream`, to tell them apart."""
    return np.random.default_rng(SEED + stream).standard_normal(shape, dtype=np.float32)


def indices(limit: int, *shape: int) -> NDArray[np.int64]:
    return np.random.default_rng(SEED).integers(limit, size=shape, dtype=np.int64)


def seeded(build: Callable[[], torch.nn.Module]) -> torch.nn.Module:
    """A module with its own initial weights, but for those that start as one repeated value."""
    torch.manual_seed(SEED)
    module = build()
    _vary_constant_parameters(module)
    return module.eval()


def calibrated(build: Callable[[], torch.nn.Module], side: int) -> torch.nn.Module:
    """An image network with every layer redrawn, and batch norms fitted to random images."""
    return fitted_to(build, lambda: torch.randn(4, 3, side, side))


def fitted_to(
    build: Callable[[], torch.nn.Module], make_images: Callable[[], object]
) -> torch.nn.Module:
    """An image network with every layer redrawn, and batch norms fitted to the images."""
    torch.manual_seed(SEED)
    module = build().eval()
    images = make_images()
    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                torch.nn.init.normal_(layer.bias, std=0.1)  # Exporters drop a zero bias.
        elif isinstance(layer, torch.nn.BatchNorm2d):
            # Centred on zero, each norm and ReLU would amplify rounding errors layer by layer.
            torch.nn.init.uniform_(layer.weight, 0.4, 0.8)
            torch.nn.init.normal_(layer.bias, mean=0.5, std=0.2)
            layer.momentum = 1.0
            layer.train()
    _vary_constant_parameters(module)
    with torch.no_grad():
        module(images)
    return module.eval()


def _vary_constant_parameters(module: torch.nn.Module) -> None:
    """Exporters drop gains of 1 and biases of 0, and a gain near 0 would hide a whole branch."""
    for parameter in module.parameters():
        lowest, highest = parameter.detach().aminmax()
        if lowest == highest == 0:
            torch.nn.init.normal_(parameter, std=0.1)
        elif lowest == highest:
            torch.nn.init.uniform_(parameter, 0.4, 0.8)
