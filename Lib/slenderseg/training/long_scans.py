"""Scans of another length: cut short, or with a neck and a belly made from their own first and last slices."""

from dataclasses import dataclass

import torch
from torch import Tensor

_FOLD_MM = 40.0
_MUSCLE_HU, _FAT_HU = 45.0, -80.0


@dataclass(frozen=True)
class Slices:
    """How far a simulated scan reaches."""

    case_z_mm: tuple[float, ...]
    cut_z_mm: tuple[float, float]
    """In the new patient's millimetres."""
    is_long: bool
    """Whether a neck and a belly are made up where the case's slices end."""

    def hold(self, z: Tensor, case_z: Tensor) -> Tensor:
        bottom, top = (-torch.inf, torch.inf) if self.is_long else self.case_z_mm
        return (case_z >= bottom) & (case_z <= top) & ((z >= self.cut_z_mm[0]) & (z <= self.cut_z_mm[1]))


def folded_into(points_mm: Tensor, box_mm: Tensor) -> Tensor:
    """Below the box, its lowest slices repeat back and forth. Above it, the top one narrows to a neck."""
    z, (bottom, top) = points_mm[..., 2], box_mm[:, 2].tolist()
    below = bottom + _FOLD_MM - ((bottom - z) % (2 * _FOLD_MM) - _FOLD_MM).abs()
    narrowing = 1 + ((z - top) / 60).clamp(0, 1)[..., None] * z.new_tensor([1.6, 0.5])
    middle = box_mm[:, :2].mean(0)
    across = middle + (points_mm[..., :2] - middle) * narrowing
    return torch.cat([across, torch.where(z < bottom, below, z)[..., None]], dim=-1)


def without_chest(hu: Tensor, is_cage: Tensor) -> Tensor:
    """Muscle in place of the cage, and fat in place of lung."""
    hu = torch.where(is_cage, hu.clamp(max=_MUSCLE_HU), hu)
    return hu.masked_fill_((hu > -930) & (hu < -300), _FAT_HU)
