"""Random weights that behave like trained ones, for architectures with none published."""

import torch

SEED = 0


def randomise(module: torch.nn.Module, calibration: torch.Tensor) -> None:
    """Redraws every layer's parameters, then fits batch-norm statistics to `calibration`."""
    module.eval()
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
    with torch.no_grad():
        module(calibration)
    module.eval()
