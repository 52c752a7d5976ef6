"""The ways in which a network becomes an ONNX file."""

import shutil
from dataclasses import dataclass
from typing import Protocol

import torch
from huggingface_hub import hf_hub_download

from bench.export.networks import Network, Sizes
from bench.models import Model

AXES = {"batch": 0, "sequence": 1}


class Exporter(Protocol):
    def write(self, network: Network, model: Model) -> None: ...


@dataclass(frozen=True)
class TorchScript:
    """PyTorch's older, tracing exporter. `dynamic` names sizes that are left open."""

    dynamic: tuple[str, ...] = ()

    def write(self, network: Network, model: Model) -> None:
        inputs = _example_inputs(network, self.dynamic)
        axes = {AXES[size]: size for size in self.dynamic}
        torch.onnx.export(
            network.module,
            tuple(inputs.values()),
            model.onnx,
            input_names=list(inputs),
            output_names=network.outputs,
            dynamic_axes=dict.fromkeys([*inputs, *network.outputs], axes),
            opset_version=17,
            dynamo=False,
        )


@dataclass(frozen=True)
class Dynamo:
    """PyTorch's default exporter, with its default options."""

    dynamic: tuple[str, ...] = ()

    def write(self, network: Network, model: Model) -> None:
        inputs = _example_inputs(network, self.dynamic)
        axes = {AXES[size]: size for size in self.dynamic}
        torch.onnx.export(
            network.module,
            tuple(inputs.values()),
            model.onnx,
            input_names=list(inputs),
            output_names=network.outputs,
            # The outer tuple stands for the one `*tensors` parameter of a text network.
            dynamic_shapes=((axes,) * len(inputs),) if axes else None,
            verbose=False,
        )


@dataclass(frozen=True)
class Published:
    """An ONNX file from the model hub, as it is, with its tokenizer."""

    repository: str

    def write(self, network: Network, model: Model) -> None:
        shutil.copyfile(hf_hub_download(self.repository, "onnx/model.onnx"), model.onnx)
        shutil.copyfile(hf_hub_download(self.repository, "tokenizer.json"), model.tokenizer)


def _example_inputs(network: Network, dynamic: tuple[str, ...]) -> dict[str, torch.Tensor]:
    # Dynamic sizes differ from those of the later check, which so finds one that was baked in.
    sizes = Sizes(**{size: {"batch": 2, "sequence": 19}[size] for size in dynamic})
    return {name: torch.from_numpy(array) for name, array in network.make_inputs(sizes).items()}
