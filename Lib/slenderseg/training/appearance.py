"""Random changes to how tissue and scanners look. Volumes are HU, (z, y, x)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_HU_RANGE = np.arange(-1024, 1537)


def with_enhanced_organs(random: np.random.Generator, hu: Tensor, organs: Tensor) -> Tensor:
    """Contrast in the liver and heart, which can make them as bright as cartilage."""
    strength = random.uniform(30, 90) if random.random() < 0.6 else random.uniform(90, 260)
    field = hu.new_tensor(random.uniform(0.3, 1.3, (1, 1, 4, 3, 4)))
    enhancement = F.interpolate(strength * field, hu.shape, mode="trilinear", align_corners=True)[0, 0]
    return hu + enhancement * organs * ((hu + 10) / 45).clamp_(0, 1)


def with_other_tissue(random: np.random.Generator, hu: Tensor) -> Tensor:
    """Less fat, fainter or clearer cartilage, and other bone. One curve for all voxels gives no label away."""
    fat = -100 + (random.uniform(0, 115) if random.random() < 0.3 else random.normal(0, 10))
    muscle = 45 + random.uniform(-12, 18)
    cartilage = muscle + 55 * random.uniform(0.5, 1.35)
    bone = cartilage + 400 * random.uniform(0.7, 1.4)
    curve = np.interp(
        _HU_RANGE, (-1024, -400, -100, 45, 100, 500, 1536), (-1024, -400, fat, muscle, cartilage, bone, 1536)
    )
    places = (hu + 1024.5).clamp_(0, len(curve) - 1).int()
    return hu.new_tensor(curve).index_select(0, places.flatten()).view_as(hu)


def with_shading(random: np.random.Generator, hu: Tensor) -> Tensor:
    """Darker and lighter patches, as beam hardening and arms beside the body leave."""
    field = torch.tensor(random.normal(0, random.uniform(4, 18), (1, 1, 5, 3, 3)), dtype=torch.float32)
    return hu + F.interpolate(field, hu.shape, mode="trilinear", align_corners=True)[0, 0]


def with_noise(random: np.random.Generator, hu: Tensor, most_hu: float) -> Tensor:
    generator = torch.Generator(hu.device).manual_seed(int(random.integers(2**62)))
    return hu + torch.randn(hu.shape, generator=generator, device=hu.device).mul_(most_hu * random.random() ** 2)


def with_other_slices(random: np.random.Generator, hu: Tensor, voxel_mm: float) -> Tensor:
    """Slices up to 5.5 mm thick, or a sharper look, as thin ones have."""
    rows = np.arange(len(hu))
    choice = random.random()
    if choice < 0.25:
        thickness = max(random.uniform(2.5, 5.5) / voxel_mm, 1)
        slices = np.arange(-random.random() * thickness, len(hu) + thickness, thickness)
        offsets = np.abs(slices[:, None] - rows)
        averaging = np.clip(thickness / 2 + 0.5 - offsets, 1e-9, 1)
        mixing = np.maximum(1 - offsets.T / thickness, 0) @ (averaging / averaging.sum(axis=1, keepdims=True))
    elif choice < 0.5:
        mixing = np.eye(len(hu)) - random.uniform(0, 0.17) * (np.abs(rows[:, None] - rows) == 1)
    else:
        return hu
    mixing /= mixing.sum(axis=1, keepdims=True)
    return (hu.new_tensor(mixing) @ hu.flatten(1)).view_as(hu)


def with_table(random: np.random.Generator, hu: Tensor) -> Tensor:
    """A curved table behind the body: public scans are often cropped to the skin."""
    body_rows = (hu > -400).any(2).any(0).nonzero()
    if not len(body_rows):
        return hu
    across = torch.linspace(-1, 1, hu.shape[2])
    top = body_rows.max() + random.uniform(0, 4) - random.uniform(0, 7) * across**2
    depth = torch.arange(hu.shape[1])[:, None] - top
    shells = torch.minimum(depth.abs(), (depth - random.uniform(2, 7)).abs())
    table = -1024 + random.uniform(400, 1300) * (1 - shells).clamp(min=0) * (across.abs() < random.uniform(0.7, 1))
    return torch.maximum(hu, table)
