"""The space around a line, laid straight. Tubes of both sides look alike: from the rib inwards, with up kept up."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from slenderseg.cartilage import curves
from slenderseg.networks.tensors import as_tensor

_ADULT_WIDTH_MM = 280.0
_SEARCH_STRIDE = 4


@dataclass(frozen=True)
class Cage:
    """What a tube needs to know of the chest."""

    axis_xy_mm: np.ndarray
    voxel_mm: float
    """About 1 mm in an adult and less in a child, so that a cartilage is as many voxels thick in both."""


def cage_around(points_mm: np.ndarray) -> Cage:
    low, high = points_mm.min(axis=0), points_mm.max(axis=0)
    width = max(float(high[0] - low[0]), 0.5 * _ADULT_WIDTH_MM)
    axis = np.array([(low[0] + high[0]) / 2, low[1] + 0.42 * width])
    return Cage(axis, float(np.clip(width / _ADULT_WIDTH_MM, 0.6, 1.1)))


@dataclass(frozen=True)
class Tube:
    centres_mm: Tensor
    """(stations, 3), `step_mm` apart."""
    axes: Tensor
    """(stations, 3, 3): unit vectors along the line, up the chest wall, and outwards through it."""
    step_mm: float

    def to(self, device: torch.device) -> "Tube":
        return Tube(self.centres_mm.to(device), self.axes.to(device), self.step_mm)

    def points(self, up_mm: Tensor, out_mm: Tensor) -> Tensor:
        """(stations, up, out, 3)."""
        _, up, out = self.axes[:, None, None].unbind(3)
        return self.centres_mm[:, None, None] + up * up_mm[:, None, None] + out * out_mm[:, None]

    def line_beside(self, up_mm: float, out_mm: float) -> np.ndarray:
        return self.centres_mm.numpy() + np.array([0, up_mm, out_mm]) @ self.axes.numpy()

    def places_of(self, points_mm: Tensor) -> Tensor:
        """(n, 3) as millimetres from the first station, up and out."""
        centres, origin = self.centres_mm, self.centres_mm[0]
        some = centres[::_SEARCH_STRIDE] - origin
        station = torch.addmm(some.square().sum(1), points_mm - origin, some.T, alpha=-2).argmin(1) * _SEARCH_STRIDE
        ahead = ((points_mm - centres[station]) * self.axes[station, 0]).sum(1)
        station = (station + (ahead / self.step_mm).round().long()).clamp_(0, len(centres) - 1)
        places = (self.axes[station] * (points_mm - centres[station])[:, None]).sum(2)
        places[:, 0] += station * self.step_mm
        return places

    def is_near(self, points_mm: Tensor, reach_mm: float) -> Tensor:
        """A quick first cut, by the box around the line."""
        low, high = self.centres_mm.aminmax(dim=0)
        return ((points_mm > low - reach_mm) & (points_mm < high + reach_mm)).all(-1)


def tube_along(line_mm: np.ndarray, side: str, axis_xy_mm: np.ndarray, step_mm: float, beyond: int = 0) -> Tube:
    """`beyond` more stations run straight on from each end."""
    line = curves.every(line_mm, step_mm)
    step = curves.length(line) / (len(line) - 1)
    ends = np.arange(1, beyond + 1)[:, None] * step
    inner = min(len(line) - 1, 8)
    before, after = (curves.unit(line[end] - line[near]) for end, near in ((0, inner), (-1, -1 - inner)))
    line = curves.smoothed(np.concatenate([line[0] + ends[::-1] * before, line, line[-1] + ends * after]), 4)
    along, out, across = curves.frames(line, curves.unit((line - (*axis_xy_mm, 0)) * (1, 1, 0)))
    axes = np.stack([along, across if side == "L" else -across, out], axis=1)
    return Tube(as_tensor(line), as_tensor(axes), step)


def offsets(count: int, voxel_mm: float) -> Tensor:
    return (torch.arange(count) - (count - 1) / 2) * voxel_mm
