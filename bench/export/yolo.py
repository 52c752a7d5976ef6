"""YOLOv5s, release 6.0: a CSP backbone, a path-aggregation neck, and three detection scales."""

import torch
from torch import Tensor, nn

CLASSES = 80
FIELDS = 5 + CLASSES  # A box's centre and size, its objectness, and a score for each class.

# For each stride, the widths and heights of its anchors in pixels.
ANCHORS = {
    8: [(10, 13), (16, 30), (33, 23)],
    16: [(30, 61), (62, 45), (59, 119)],
    32: [(116, 90), (156, 198), (373, 326)],
}


def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs, eps=1e-3),
        nn.SiLU(),
    )


class CrossStage(nn.Module):  # type: ignore[misc]
    """The C3 block: half of the channels pass through bottlenecks, and half go around them."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = True) -> None:
        super().__init__()
        half = outputs // 2
        self.through = conv(inputs, half)
        self.around = conv(inputs, half)
        self.bottlenecks = nn.ModuleList(
            nn.Sequential(conv(half, half), conv(half, half, 3)) for _ in range(depth)
        )
        self.join = conv(outputs, outputs)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        y = self.through(x)
        for bottleneck in self.bottlenecks:
            y = y + bottleneck(y) if self.residual else bottleneck(y)
        return self.join(torch.cat([y, self.around(x)], 1))


class PoolPyramid(nn.Module):  # type: ignore[misc]
    """The SPPF block: three max pools in a row, all of whose results are kept."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.narrow = conv(channels, channels // 2)
        self.join = conv(channels * 2, channels)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.narrow(x)]
        for _ in range(3):
            levels.append(nn.functional.max_pool2d(levels[-1], 5, stride=1, padding=2))
        return self.join(torch.cat(levels, 1))


class Detect(nn.Module):  # type: ignore[misc]
    """One scale's predictions, as a row for each anchor of each cell, with boxes in pixels."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.predict = nn.Conv2d(channels, len(ANCHORS[stride]) * FIELDS, 1)
        self.register_buffer("anchors", torch.tensor(ANCHORS[stride]).float().view(-1, 1, 1, 2))

    def forward(self, x: Tensor) -> Tensor:
        batch, _, rows, columns = x.shape
        fields = self.predict(x).view(batch, -1, FIELDS, rows, columns).permute(0, 1, 3, 4, 2)
        offset, scale, scores = fields.sigmoid().split([2, 2, CLASSES + 1], dim=4)
        cells = torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy")
        centre = (offset * 2 + (torch.stack(cells, 2) - 0.5)) * self.stride
        size = (scale * 2) ** 2 * self.anchors
        return torch.cat([centre, size, scores], 4).view(batch, -1, FIELDS)


class YoloV5s(nn.Module):  # type: ignore[misc]
    """Layers and values are numbered by their stride in the image."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone8 = nn.Sequential(
            conv(3, 32, 6, 2),
            conv(32, 64, 3, 2),
            CrossStage(64, 64),
            conv(64, 128, 3, 2),
            CrossStage(128, 128, depth=2),
        )
        self.backbone16 = nn.Sequential(conv(128, 256, 3, 2), CrossStage(256, 256, depth=3))
        self.backbone32 = nn.Sequential(
            conv(256, 512, 3, 2), CrossStage(512, 512), PoolPyramid(512)
        )
        self.lateral32 = conv(512, 256)
        self.lateral16 = nn.Sequential(CrossStage(512, 256, residual=False), conv(256, 128))
        self.upsample = nn.Upsample(scale_factor=2, mode="nearest")
        self.merge8 = CrossStage(256, 128, residual=False)
        self.down16 = conv(128, 128, 3, 2)
        self.merge16 = CrossStage(256, 256, residual=False)
        self.down32 = conv(256, 256, 3, 2)
        self.merge32 = CrossStage(512, 512, residual=False)
        self.detect8 = Detect(128, 8)
        self.detect16 = Detect(256, 16)
        self.detect32 = Detect(512, 32)

    def forward(self, image: Tensor) -> Tensor:
        features8 = self.backbone8(image)
        features16 = self.backbone16(features8)
        lateral32 = self.lateral32(self.backbone32(features16))
        lateral16 = self.lateral16(torch.cat([self.upsample(lateral32), features16], 1))
        merged8 = self.merge8(torch.cat([self.upsample(lateral16), features8], 1))
        merged16 = self.merge16(torch.cat([self.down16(merged8), lateral16], 1))
        merged32 = self.merge32(torch.cat([self.down32(merged16), lateral32], 1))
        scales = [self.detect8(merged8), self.detect16(merged16), self.detect32(merged32)]
        return torch.cat(scales, 1)
