"""Topology-Guided Deformable Mamba (Wang et al., 2024): a locator, then a segmenter with PSM and GDM."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from slenderseg.cartilage.anatomy import NAMES
from slenderseg.networks.guidance import GroupedDeformableMamba, PositionShiftingMamba
from slenderseg.networks.presets import Architecture, Preprocessing
from slenderseg.networks.refiner import Refiner
from slenderseg.networks.sampling import features_at, grid_points
from slenderseg.networks.unet import UNet, channels_to_space


@dataclass(frozen=True)
class Prediction:
    foreground: Tensor
    """Logits of being any cartilage, (batch, 1, z, y, x)."""
    number_maps: list[Tensor]
    """Maps of 20 channels whose sum is the logits of which cartilage it is."""
    landmark_rounds: list[Tensor]
    classes: Tensor | None = None
    """The logits of the paper's 21-class head, where the network has it."""

    def numbers_at(self, points: Tensor) -> Tensor:
        return torch.stack([features_at(numbers, points) for numbers in self.number_maps]).sum(0)


class Locator(nn.Module):
    """Stage 1: segments the box around all cartilages."""

    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.unet = UNet(inputs, widths, blocks=1)
        self.head = nn.Conv3d(widths[0], 8, 1)

    def forward(self, image: Tensor) -> Tensor:
        first = self.unet.first_features(image)
        return channels_to_space(self.head(self.unet.half_features(self.unet.quarter_features(first), first))).float()


class Segmenter(nn.Module):
    """Stage 2: segments and numbers the cartilages inside that box."""

    counts: Tensor

    def __init__(self, inputs: int, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths, counts = architecture.widths, 2 * architecture.landmark_counts
        self.register_buffer("counts", torch.tensor(counts), persistent=False)
        self.unet = UNet(inputs, widths, architecture.blocks)
        guided = widths[1 if architecture.guide_decoder else 0]
        self.psm = PositionShiftingMamba(guided, architecture.mamba_width, counts, architecture.psm_rounds)
        self.gdm = GroupedDeformableMamba(guided, architecture.mamba_width, len(NAMES))
        classes = 1 if architecture.split_head else len(NAMES) + 1
        self.head = nn.Conv3d(widths[0], 8 * classes, 1)
        with torch.no_grad():
            # Cartilage fills about one voxel in a hundred; starting there saves the first few hundred steps.
            bias = self.head.get_parameter("bias").view(8, classes)
            bias[:, 0] = -4.0 if architecture.split_head else 7.0
        if architecture.split_head:
            self.position = nn.Linear(3, widths[0], bias=False)
            self.number_heads = nn.ModuleList(nn.Conv3d(width, len(NAMES), 1) for width in widths[:2])

    def forward(self, image: Tensor) -> Prediction:
        first = encoded = self.unet.first_features(image)
        if self.architecture.split_head:
            position = self.position(grid_points(first.shape[:1:-1], image.device))
            encoded = first + position[None].permute(0, 4, 1, 2, 3)
        if self.architecture.guide_decoder:
            quarter, landmarks = self._guide(self.unet.quarter_features(encoded))
        else:
            first, landmarks = self._guide(encoded)
            quarter = self.unet.quarter_features(first)
        half = self.unet.half_features(quarter, first)
        logits = channels_to_space(self.head(half)).float()
        if self.architecture.split_head:
            return Prediction(logits, [self.number_heads[0](half), self.number_heads[1](quarter)], landmarks)
        return Prediction(logits[:, 1:].logsumexp(1, keepdim=True) - logits[:, :1], [logits[:, 1:]], landmarks, logits)

    def _guide(self, features: Tensor) -> tuple[Tensor, list[Tensor]]:
        # Half precision would round a landmark by about a millimetre.
        with torch.autocast("cuda" if features.is_cuda else "cpu", enabled=False):
            exact = features.float()
            landmarks = self.psm(exact, self.counts)
            return self.gdm(exact, landmarks[-1], self.counts).to(features.dtype), landmarks


class TGDM(nn.Module):
    def __init__(self, architecture: Architecture, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.architecture, self.preprocessing = architecture, preprocessing
        self.locator = Locator(len(preprocessing.locator_windows_hu), architecture.locator_widths)
        self.segmenter = Segmenter(len(preprocessing.windows_hu), architecture)
        self.set_refiner(architecture.refiner_widths)

    def set_refiner(self, widths: tuple[int, ...]) -> None:
        """A new one, or with no widths none."""
        self.architecture = replace(self.architecture, refiner_widths=widths)
        self.refiner = Refiner(len(self.preprocessing.windows_hu), widths) if widths else None
