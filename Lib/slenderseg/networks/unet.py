"""The residual U-Net of every stage."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class InstanceNorm(nn.Module):
    """`nn.InstanceNorm3d` leaves the channels-last layout and is several times slower on a CPU."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return torch.cat([self(one) for one in x.split(1)])
        return F.batch_norm(x, None, None, self.weight, self.bias, training=True)


Norm = Callable[[int], nn.Module]


def _conv(inputs: int, outputs: int, norm: Norm, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(nn.Conv3d(inputs, outputs, kernel, stride, kernel // 2, bias=False), norm(outputs))


def _two_convs(inputs: int, outputs: int, norm: Norm, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(_conv(inputs, outputs, norm, stride), nn.ReLU(inplace=True), _conv(outputs, outputs, norm))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, norm: Norm, stride: int = 1) -> None:
        super().__init__()
        self.convs = _two_convs(inputs, outputs, norm, stride)
        self.shortcut = nn.Identity() if stride == 1 else _conv(inputs, outputs, norm, stride, kernel=1)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu_(self.convs(x) + self.shortcut(x))


class DecoderStep(nn.Module):
    def __init__(self, inputs: int, outputs: int, norm: Norm) -> None:
        super().__init__()
        self.up = nn.Conv3d(inputs, 8 * outputs, 1)
        self.convs = _two_convs(2 * outputs, outputs, norm)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        up = channels_to_space(self.up(x))
        return F.relu_(self.convs(torch.cat([up, skip.to(up.dtype)], dim=1)))


class UNet(nn.Module):
    """Its first block has stride 2, so all features are at half resolution or less."""

    def __init__(self, inputs: int, widths: Sequence[int], blocks: int, norm: Norm = InstanceNorm) -> None:
        super().__init__()
        self.first = _two_convs(8 * inputs, widths[0], norm)
        self.stages = nn.ModuleList(
            nn.Sequential(
                ResidualBlock(narrow, wide, norm, 2), *(ResidualBlock(wide, wide, norm) for _ in range(blocks - 1))
            )
            for narrow, wide in pairwise(widths)
        )
        self.decoder = nn.ModuleList(DecoderStep(wide, narrow, norm) for narrow, wide in pairwise(widths))

    def first_features(self, image: Tensor) -> Tensor:
        return F.relu_(self.first(space_to_channels(image)))

    def quarter_features(self, first: Tensor) -> Tensor:
        """The encoder, and the decoder up to a quarter of the image's resolution."""
        skips = [first]
        for stage in self.stages:
            skips.append(stage(skips[-1]))
        x = skips.pop()
        for level in range(len(skips) - 1, 0, -1):
            x = self.decoder[level](x, skips[level])
        return x

    def half_features(self, quarter: Tensor, first: Tensor) -> Tensor:
        return self.decoder[0](quarter, first)


def space_to_channels(x: Tensor) -> Tensor:
    """Each 2 x 2 x 2 cell becomes one voxel with eight times the channels, channels last in memory."""
    n, c, d, h, w = x.shape
    cells = x.reshape(n, c, d // 2, 2, h // 2, 2, w // 2, 2).permute(0, 2, 4, 6, 3, 5, 7, 1)
    return cells.reshape(n, d // 2, h // 2, w // 2, 8 * c).permute(0, 4, 1, 2, 3)


def channels_to_space(x: Tensor) -> Tensor:
    n, c, d, h, w = x.shape
    cells = x.permute(0, 2, 3, 4, 1).reshape(n, d, h, w, 2, 2, 2, c // 8).permute(0, 1, 4, 2, 5, 3, 6, 7)
    return cells.reshape(n, 2 * d, 2 * h, 2 * w, c // 8).permute(0, 4, 1, 2, 3)
