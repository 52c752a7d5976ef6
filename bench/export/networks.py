"""A PyTorch network, with the names of its inputs and outputs and a maker of inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch

from bench.accuracy import worst_error
from bench.errors import BenchError
from bench.models import Arrays

# Random weights must not amplify rounding, or no engine's result could be judged.
CONDITIONING_LIMIT = 1e-4

Axes = Mapping[int, str]


@dataclass(frozen=True)
class Sizes:
    """The sizes that an export may leave dynamic. Each network reads those that it has."""

    batch: int = 1
    sequence: int | None = None  # None stands for the network's usual size.
    height: int | None = None
    width: int | None = None
    past: int = 0  # The length of a KV cache.


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module
    make_inputs: Callable[[Sizes], Arrays]
    outputs: list[str]
    # The axes of each input and output that may be left dynamic, with their names.
    axes: Mapping[str, Axes] = field(default_factory=dict)
    # The repository on the model hub that holds a text model's tokenizer.
    tokenizer: str | None = None

    def run(self, inputs: Arrays) -> Arrays:
        with torch.no_grad():
            results = self.module(*map(torch.from_numpy, inputs.values()))
        if isinstance(results, torch.Tensor):
            results = (results,)
        return {name: value.numpy() for name, value in zip(self.outputs, results, strict=True)}


class Positional(torch.nn.Module):  # type: ignore[misc]
    """Gives a transformers model plain tensors for arguments and results, as exporters need."""

    def __init__(self, model: torch.nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model = model
        self.inputs = inputs
        self.outputs = outputs
        self.eval()

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(results[name] for name in self.outputs)


def well_conditioned(network: Network) -> Network:
    """The network itself, once its fp32 result is known to be close to its f64 one."""
    inputs = network.make_inputs(Sizes())
    network.module.double()  # In place, to spare memory. The way back is exact.
    exact = network.run(_with_floats_as(inputs, np.float64))
    network.module.float()
    error = worst_error(network.run(inputs), _with_floats_as(exact, np.float32))
    if error > CONDITIONING_LIMIT:
        raise BenchError(
            f"with these random weights fp32 is {error:.1e} from f64, over {CONDITIONING_LIMIT:.0e}"
        )
    return network


def _with_floats_as(arrays: Arrays, dtype: type[np.floating]) -> Arrays:
    return {
        name: array.astype(dtype) if array.dtype.kind == "f" else array
        for name, array in arrays.items()
    }
