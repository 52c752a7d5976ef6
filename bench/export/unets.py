"""Two U-Nets: a plain one for large images, and a diffusion model's at a reduced width."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.export.networks import Network, well_conditioned
from bench.export.random_weights import normal, seeded


class ImageUnet(nn.Module):  # type: ignore[misc]
    """11 convs with leaky ReLU, 3 pools and 3 resizes."""

    def __init__(self) -> None:
        super().__init__()
        down = [(8, 16), (16, 16), (16, 32), (32, 48), (48, 64)]
        up = [(64 + 48, 48), (48 + 32, 32), (32 + 16, 16), (16, 16), (16, 16), (16, 3)]
        self.convs = nn.ModuleList(nn.Conv2d(*widths, 3, padding=1) for widths in down + up)
        for conv in self.convs:
            nn.init.kaiming_normal_(conv.weight)

    def forward(self, image: Tensor) -> Tensor:
        x = functional.leaky_relu(self.convs[0](image))
        skips = []
        for conv in self.convs[1:4]:
            skips.append(functional.leaky_relu(conv(x)))
            x = functional.max_pool2d(skips[-1], 2)
        for number, conv in enumerate(self.convs[4:-1]):
            if 1 <= number <= 3:
                x = torch.cat([functional.interpolate(x, scale_factor=2.0), skips.pop()], 1)
            x = functional.leaky_relu(conv(x))
        return self.convs[-1](x)


class DiffusionBlock(nn.Module):  # type: ignore[misc]
    """A residual block that takes in the time, then attention to itself and to the text."""

    def __init__(self, inputs: int, width: int, time_width: int, text_width: int) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(nn.GroupNorm(32, size), nn.SiLU(), nn.Conv2d(size, width, 3, padding=1))
            for size in (inputs, width)
        )
        self.time = nn.Linear(time_width, width)
        self.shortcut = nn.Conv2d(inputs, width, 1)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.attentions = nn.ModuleList(
            nn.ModuleList(nn.Linear(size, width) for size in (width, source, source, width))
            for source in (width, text_width)
        )
        self.expand, self.project = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor, time: Tensor, text: Tensor) -> Tensor:
        x = self.shortcut(x) + self.second(self.first(x) + self.time(time)[:, :, None, None])
        tokens = x.flatten(2).transpose(1, 2)
        for number, (query, key, value, out) in enumerate(self.attentions):
            normed = self.norms[number](tokens)
            source = text if number else normed
            heads = [
                part.unflatten(2, (-1, 32)).transpose(1, 2)
                for part in (query(normed), key(source), value(source))
            ]
            mixed = functional.scaled_dot_product_attention(*heads)
            tokens = tokens + out(mixed.transpose(1, 2).flatten(2))
        signal, gate = self.expand(self.norms[2](tokens)).chunk(2, dim=-1)
        tokens = tokens + self.project(signal * functional.gelu(gate))
        return tokens.transpose(1, 2).reshape(x.shape)


class DiffusionUnet(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int = 64, text_width: int = 256) -> None:
        super().__init__()
        self.time = nn.Sequential(nn.Linear(width, 4 * width), nn.SiLU())
        self.start = nn.Conv2d(4, width, 3, padding=1)
        sizes = [(1, 1), (1, 2), (2, 4), (4 + 2, 2), (2 + 1, 1)]
        self.blocks = nn.ModuleList(
            DiffusionBlock(inputs * width, outputs * width, 4 * width, text_width)
            for inputs, outputs in sizes
        )
        self.halve = nn.ModuleList(nn.Conv2d(n * width, n * width, 3, 2, 1) for n in (1, 2))
        self.end = nn.Sequential(nn.GroupNorm(32, width), nn.SiLU(), nn.Conv2d(width, 4, 3, 1, 1))

    def forward(self, latent: Tensor, time: Tensor, text: Tensor) -> Tensor:
        x, time, skips = self.start(latent), self.time(time), []
        for block, halve in zip(self.blocks, self.halve, strict=False):
            skips.append(block(x, time, text))
            x = halve(skips[-1])
        x = self.blocks[2](x, time, text)
        for block in self.blocks[3:]:
            x = functional.interpolate(x, scale_factor=2.0)
            x = block(torch.cat([x, skips.pop()], 1), time, text)
        return self.end(x)


def image_unet() -> Network:
    return Network(seeded(ImageUnet), lambda _: {"image": normal(1, 8, 1080, 1920)}, ["result"])


def diffusion_unet() -> Network:
    inputs = {"latent": normal(2, 4, 64, 64), "time": normal(2, 64), "text": normal(2, 77, 256)}
    return well_conditioned(Network(seeded(DiffusionUnet), lambda _: inputs, ["noise"]))
