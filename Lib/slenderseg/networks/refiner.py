"""The fine pass: a small U-Net that outlines one cartilage in a straightened tube."""

import torch
from torch import Tensor, nn

from slenderseg.cartilage.anatomy import PER_SIDE
from slenderseg.networks.unet import UNet, channels_to_space

SECTION = (32, 24)
"""Voxels up the chest wall and through it."""
STRIDE = 8


class Refiner(nn.Module):
    """It is not shown the segmenter's answer, so where the two differ, there is cause for doubt."""

    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        # Batch statistics, because tubes differ in length and in how much of them is bone.
        self.unet = UNet(inputs, widths, blocks=1, norm=nn.BatchNorm3d)
        self.place = nn.Parameter(torch.zeros(widths[0], *(count // 2 for count in SECTION)))
        self.number = nn.Embedding(PER_SIDE, widths[0])
        self.head = nn.Conv3d(widths[0], 8 * 2, 1)
        nn.init.normal_(self.number.weight, std=0.1)
        nn.init.constant_(self.head.get_parameter("bias"), -2.0)
        up, out = torch.meshgrid(*(torch.linspace(-1, 1, count // 2) for count in SECTION), indexing="ij")
        self.place.data[:4] = torch.stack([up, out, 1 - 2 * torch.hypot(up, out), 1 - 2 * up.abs()])

    def forward(self, tubes: Tensor, numbers: Tensor) -> Tensor:
        """(batch, windows, along, up, out) gives the logits of this cartilage, and of any other."""
        first = self.unet.first_features(tubes) + self.place[:, None] + self.number(numbers - 1)[..., None, None, None]
        return channels_to_space(self.head(self.unet.half_features(self.unet.quarter_features(first), first))).float()
