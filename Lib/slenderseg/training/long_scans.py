"""A neck and a belly for a scan that has neither, made from its own first and last slices."""

import torch
from torch import Tensor

_FOLD_MM = 40.0
_MUSCLE_HU, _FAT_HU = 45.0, -80.0


def folded_into(points_mm: Tensor, box_mm: Tensor) -> Tensor:
    """Below the box, its lowest slices repeat back and forth. Above it, the top one narrows to a neck."""
    z, (bottom, top) = points_mm[..., 2], box_mm[:, 2].tolist()
    below = bottom + _FOLD_MM - ((bottom - z) % (2 * _FOLD_MM) - _FOLD_MM).abs()
    narrowing = 1 + ((z - top) / 60).clamp(0, 1)[..., None] * torch.tensor([1.6, 0.5])
    middle = box_mm[:, :2].mean(0)
    across = middle + (points_mm[..., :2] - middle) * narrowing
    return torch.cat([across, torch.where(z < bottom, below, z)[..., None]], dim=-1)


def without_chest(hu: Tensor, is_cage: Tensor) -> Tensor:
    """Muscle in place of the cage, and fat in place of lung."""
    hu = torch.where(is_cage, hu.clamp(max=_MUSCLE_HU), hu)
    return hu.masked_fill_((hu > -930) & (hu < -300), _FAT_HU)
