"""NerveFormer (Chen et al., 2022): a ResNet, DEAM on its last three stages, and a decoder of five steps."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from slenderseg.networks.deam import DEAM
from slenderseg.networks.resnet import ResNet

STRIDE = 32
"""An input's sides must be multiples of it."""


@dataclass(frozen=True)
class NerveArchitecture:
    widths: tuple[int, ...]
    """Of the encoder's stem and four stages."""
    blocks: tuple[int, ...]
    decoder_widths: tuple[int, ...]
    """From the coarsest step to the finest."""
    deam_width: int
    heads: int
    points: int
    """That each head of TDA reads on each level. 0 leaves TDA out."""
    memory: int
    """The size of TEA's memory. 0 leaves TEA out."""


NERVE_PRESETS = {
    "paper": NerveArchitecture((64, 64, 128, 256, 512), (3, 4, 6, 3), (256, 128, 64, 64, 32), 240, 8, 4, 64),
    "default": NerveArchitecture((16, 32, 48, 64, 64), (2, 2, 1, 1), (48, 48, 32, 16, 8), 32, 2, 2, 16),
}


class _Step(nn.Module):
    def __init__(self, inputs: int, skipped: int, outputs: int) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(inputs, outputs, 2, 2)
        self.conv, self.bn = nn.Conv2d(outputs + skipped, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        # One convolution of both, without copying them into one tensor.
        own, skipped = self.conv.weight.split([self.up.out_channels, skip.shape[1]], dim=1)
        return self.bn(
            F.conv2d(self.up(x), own, self.conv.bias, padding=1).add_(F.conv2d(skip, skipped, padding=1))
        ).relu_()


class NerveFormer(nn.Module):
    def __init__(self, architecture: NerveArchitecture) -> None:
        super().__init__()
        self.architecture = sizes = architecture
        self.encoder, self.deam, widths = ResNet(sizes.widths, sizes.blocks), None, [1, *sizes.widths]
        if sizes.points or sizes.memory:
            self.deam = DEAM(sizes.widths[2:], sizes.deam_width, sizes.heads, sizes.points, sizes.memory)
            widths[3:] = [sizes.deam_width] * 3
        inputs = widths[-1], *sizes.decoder_widths[:-1]
        steps = zip(inputs, widths[-2::-1], sizes.decoder_widths, strict=True)
        self.decoder = nn.ModuleList(_Step(*step) for step in steps)
        self.head = nn.Conv2d(sizes.decoder_widths[-1], 1, 1)
        nn.init.constant_(self.head.get_parameter("bias"), -2.5)

    def for_inference(self) -> "NerveFormer":
        """Folds each batch normalisation into the convolution before it. It can then not be trained or saved."""
        for module in list(self.eval().modules()):
            for (first, convolution), (second, norm) in pairwise(list(module.named_children())):
                if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    setattr(module, first, fuse_conv_bn_eval(convolution, norm))
                    setattr(module, second, nn.Identity())
        return self

    def forward(self, contrast: Tensor) -> Tensor:
        """Logits of lying on a nerve's middle, in the shape of the input: (batch, 1, y, x)."""
        features = [contrast, *self.encoder(contrast)]
        if self.deam is not None:
            features[3:] = [level.contiguous(memory_format=torch.channels_last) for level in self.deam(features[3:])]
        x = features.pop()
        for step in self.decoder:
            x = step(x, features.pop())
        return self.head(x).float()
