"""PyTorch networks, each with the names of its inputs and outputs and a maker of inputs."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import timm
import torch
import torchvision
import transformers

from bench.accuracy import worst_error
from bench.errors import BenchError
from bench.export.random_weights import SEED, randomise
from bench.models import Arrays

# Random weights must not amplify rounding, or no engine's result could be judged.
CONDITIONING_LIMIT = 1e-4


@dataclass(frozen=True)
class Sizes:
    """The sizes that an export may leave dynamic. Image networks have no sequence."""

    batch: int = 1
    sequence: int = 128


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module
    make_inputs: Callable[[Sizes], Arrays]
    outputs: list[str]

    def run(self, inputs: Arrays) -> Arrays:
        with torch.no_grad():
            results = self.module(*map(torch.from_numpy, inputs.values()))
        if isinstance(results, torch.Tensor):
            results = (results,)
        return {name: value.numpy() for name, value in zip(self.outputs, results, strict=True)}


def _classifier(module: torch.nn.Module, side: int) -> Network:
    def make_inputs(sizes: Sizes) -> Arrays:
        shape = (sizes.batch, 3, side, side)
        return {"image": np.random.default_rng(SEED).standard_normal(shape, dtype=np.float32)}

    return Network(module.eval(), make_inputs, ["logits"])


def timm_classifier(name: str, side: int) -> Network:
    """An image classifier with its published weights."""
    return _classifier(timm.create_model(name, pretrained=True), side)


def random_classifier(name: str, side: int, **options: object) -> Network:
    """One of torchvision's architectures, with seeded random weights."""
    torch.manual_seed(SEED)
    module = torchvision.models.get_model(name, **options)
    randomise(module, calibration=torch.randn(4, 3, side, side))
    network = _classifier(module, side)
    _check_conditioning(network)
    return network


def _check_conditioning(network: Network) -> None:
    inputs = network.make_inputs(Sizes())
    in_f64 = Network(copy.deepcopy(network.module).double(), network.make_inputs, network.outputs)
    exact = in_f64.run({name: array.astype(np.float64) for name, array in inputs.items()})
    rounded = {name: array.astype(np.float32) for name, array in exact.items()}
    error = worst_error(network.run(inputs), rounded)
    if error > CONDITIONING_LIMIT:
        raise BenchError(
            f"with these random weights fp32 is {error:.1e} from f64, over {CONDITIONING_LIMIT:.0e}"
        )


def text_encoder(repository: str, outputs: list[str]) -> Network:
    model = transformers.AutoModel.from_pretrained(repository)
    return _text_network(model, ["input_ids", "attention_mask", "token_type_ids"], outputs)


def language_model(repository: str) -> Network:
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, use_cache=False)
    return _text_network(model, ["input_ids", "attention_mask"], ["logits"])


def _text_network(
    model: transformers.PreTrainedModel, inputs: list[str], outputs: list[str]
) -> Network:
    def make_inputs(sizes: Sizes) -> Arrays:
        shape = (sizes.batch, sizes.sequence)
        position = np.broadcast_to(np.arange(sizes.sequence), shape)
        arrays = {
            "input_ids": np.random.default_rng(SEED).integers(model.config.vocab_size, size=shape),
            # Enough padding to show a dropped mask, too little for skipping it to save time.
            "attention_mask": position < sizes.sequence - 3,
            "token_type_ids": position >= sizes.sequence // 2,
        }
        return {name: arrays[name].astype(np.int64, order="C") for name in inputs}

    return Network(_Positional(model, inputs, outputs).eval(), make_inputs, outputs)


class _Positional(torch.nn.Module):  # type: ignore[misc]
    """Gives a transformers model plain tensors for arguments and results, as exporters need."""

    def __init__(self, model: torch.nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model = model
        self.inputs = inputs
        self.outputs = outputs

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(results[name] for name in self.outputs)
