"""What the networks see, in training and in use. Boxes are (2, 3): the low and high corner in LPS mm."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from slenderseg.networks.sampling import features_at, grid_points

_AIR_HU = -1024.0


@dataclass(frozen=True)
class Volume:
    values: Tensor
    """(channels, z, y, x), upright."""
    box_mm: Tensor

    def at(self, points_mm: Tensor) -> Tensor:
        """(z, y, x, 3) gives (channels, z, y, x). Beyond the box, the nearest value goes on."""
        return features_at(self.values[None], to_unit(points_mm, self.box_mm)[None])[0].movedim(-1, 0)

    def seen_in(self, box_mm: Tensor, size: Sequence[int], windows_hu: Sequence[Sequence[float]]) -> Tensor:
        points = from_unit(grid_points(size, box_mm.device), box_mm)
        return windowed(*self.scanned_at(points), windows_hu)

    def scanned_at(self, points_mm: Tensor) -> tuple[Tensor, Tensor]:
        """HU, with air around the sides of the scan, and whether each point lies within its slices."""
        x, y, z = (
            (axis >= low) & (axis <= high) for axis, low, high in zip(points_mm.unbind(-1), *self.box_mm, strict=True)
        )
        return self.at(points_mm)[0].masked_fill_(~(x & y), _AIR_HU), z


def to_unit(points_mm: Tensor, box_mm: Tensor) -> Tensor:
    scale = 2 / (box_mm[1] - box_mm[0])
    return torch.addcmul(-box_mm.mean(0) * scale, points_mm, scale)


def voxel_centres_mm(voxels: Tensor, shape: torch.Size, box_mm: Tensor) -> Tensor:
    """Of voxels given as (z, y, x), in a grid of that shape that fills the box."""
    return from_unit((2 * (voxels + 0.5) / voxels.new_tensor(shape) - 1).flip(-1), box_mm)


def centres_along(box_mm: Tensor, axis: int, count: int) -> Tensor:
    low, high = box_mm[:, axis]
    return low + (torch.arange(count, device=box_mm.device) + 0.5) * (high - low) / count


def from_unit(points: Tensor, box_mm: Tensor) -> Tensor:
    return torch.addcmul(box_mm.mean(0), points, (box_mm[1] - box_mm[0]) / 2)


def box_around(centre_mm: Tensor, edge_mm: float) -> Tensor:
    return torch.stack([centre_mm - edge_mm / 2, centre_mm + edge_mm / 2])


def with_margin(box_mm: Tensor, share: float) -> Tensor:
    margin = share * (box_mm[1] - box_mm[0]).max()
    return torch.stack([box_mm[0] - margin, box_mm[1] + margin])


def windowed(hu: Tensor, in_scan: Tensor, windows_hu: Sequence[Sequence[float]]) -> Tensor:
    """A channel from -1 to 1 for each window. Beyond the slices the last is -2, so that it is not taken for air."""
    channels = torch.stack([((hu - (low + high) / 2) * (2 / (high - low))).clamp_(-1, 1) for low, high in windows_hu])
    channels.masked_fill_(~in_scan, -1)
    channels[-1].masked_fill_(~in_scan, -2)
    return channels
