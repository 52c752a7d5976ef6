"""The ways in which a network becomes an ONNX file."""

import inspect
import shutil
from dataclasses import dataclass
from typing import Protocol

import torch
from huggingface_hub import hf_hub_download

from bench.export.networks import Axes, Network, Sizes
from bench.models import Model

# Dynamic sizes are traced at values that no later check uses, so it finds one that was baked in.
TRACED_SIZES = {"batch": 2, "sequence": 19, "height": 96, "width": 128, "past": 7}


class Exporter(Protocol):
    def write(self, network: Network, model: Model) -> None: ...


@dataclass(frozen=True)
class TorchScript:
    """PyTorch's older, tracing exporter. `dynamic` names sizes that are left open."""

    dynamic: tuple[str, ...] = ()

    def write(self, network: Network, model: Model) -> None:
        inputs = _example_inputs(network, self.dynamic)
        names = [*inputs, *network.outputs]
        torch.onnx.export(
            network.module,
            tuple(inputs.values()),
            model.onnx,
            input_names=list(inputs),
            output_names=network.outputs,
            dynamic_axes={name: _open_axes(network, name, self.dynamic) for name in names},
            opset_version=17,
            dynamo=False,
        )


@dataclass(frozen=True)
class Dynamo:
    """PyTorch's default exporter, with its default options."""

    dynamic: tuple[str, ...] = ()

    def write(self, network: Network, model: Model) -> None:
        inputs = _example_inputs(network, self.dynamic)
        axes = tuple(_open_axes(network, name, self.dynamic) for name in inputs)
        # The axes are grouped as the parameters are, and `*tensors` is one parameter.
        is_variadic = inspect.getfullargspec(network.module.forward).varargs is not None
        torch.onnx.export(
            network.module,
            tuple(inputs.values()),
            model.onnx,
            input_names=list(inputs),
            output_names=network.outputs,
            dynamic_shapes=((axes,) if is_variadic else axes) if self.dynamic else None,
            verbose=False,
        )


@dataclass(frozen=True)
class Published:
    """An ONNX file from the model hub, as it is, with its tokenizer."""

    repository: str

    def write(self, network: Network, model: Model) -> None:
        shutil.copyfile(hf_hub_download(self.repository, "onnx/model.onnx"), model.onnx)
        copy_tokenizer(self.repository, model)


def copy_tokenizer(repository: str, model: Model) -> None:
    shutil.copyfile(hf_hub_download(repository, "tokenizer.json"), model.tokenizer)


def _open_axes(network: Network, name: str, dynamic: tuple[str, ...]) -> Axes:
    return {axis: size for axis, size in network.axes.get(name, {}).items() if size in dynamic}


def _example_inputs(network: Network, dynamic: tuple[str, ...]) -> dict[str, torch.Tensor]:
    sizes = Sizes(**{size: value for size, value in TRACED_SIZES.items() if size in dynamic})
    return {name: torch.from_numpy(array) for name, array in network.make_inputs(sizes).items()}
