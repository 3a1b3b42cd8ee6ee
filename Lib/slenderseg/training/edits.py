"""What is taken out of a case or added to it, at whichever points a sample looks at."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from slenderseg.networks.tubes import Tube

_WAVES = torch.tensor(np.random.default_rng(0).normal(0, 0.8, (4, 12)), dtype=torch.float32)


@dataclass
class Voxels:
    """What a case holds at some points, which may lie on a grid."""

    points_mm: Tensor
    hu: Tensor
    share: Tensor
    """How much of each is cartilage, from 0 to 1."""
    labels: Tensor


@dataclass(frozen=True)
class Removal:
    label: int
    course: Tube
    from_mm: float
    to_mm: float
    bed_hu: float
    taper: float = 0.0

    def where(self, voxels: Voxels) -> Tensor:
        return voxels.labels == self.label

    def apply(self, voxels: Voxels) -> None:
        along, up, out = self.course.places_of(voxels.points_mm).T
        gone = _ramp(torch.minimum(along + self.taper * torch.hypot(up, out) - self.from_mm, self.to_mm - along))
        voxels.hu = torch.lerp(voxels.hu, torch.minimum(voxels.hu, self.bed_hu + _grain(voxels)), gone)
        voxels.share = voxels.share * (1 - gone)


@dataclass(frozen=True)
class Growth:
    """A bar of cartilage, or with label 0 of bone, in the soft tissue."""

    label: int
    course: Tube
    half_height_mm: float
    half_depth_mm: float
    hu: float

    def where(self, voxels: Voxels) -> Tensor:
        return self.course.is_near(voxels.points_mm, self.half_height_mm + 2) & (voxels.share < 1)

    def apply(self, voxels: Voxels) -> None:
        places = self.course.places_of(voxels.points_mm)
        depth, from_ends = _depths_in_bar(places, self.course, self.half_height_mm, self.half_depth_mm)
        inside = _ramp(torch.minimum(depth, from_ends + 0.5))
        if self.label:
            inside = inside * ((voxels.hu < 200) | (voxels.share > 0))
        added = torch.minimum(inside, 1 - voxels.share)
        voxels.hu = torch.lerp(voxels.hu, torch.maximum(voxels.hu, self.hu + _grain(voxels)), inside)
        if self.label:
            voxels.labels = voxels.labels.masked_fill(added > voxels.share, self.label)
            voxels.share = voxels.share + added


@dataclass(frozen=True)
class UnossifiedSternum:
    course: Tube
    joints_mm: np.ndarray
    """How far down the course each pair of cartilages meets it."""
    half_widths_mm: np.ndarray
    ossified: float
    """How much of the way from joint to joint is bone."""
    hu: float

    def where(self, voxels: Voxels) -> Tensor:
        return self.course.is_near(voxels.points_mm, float(self.half_widths_mm.max()) + 6)

    def apply(self, voxels: Voxels) -> None:
        along, across, out = self.course.places_of(voxels.points_mm).T
        half_width, level = (
            along.new_tensor(np.interp(along.cpu(), self.joints_mm, values))
            for values in (self.half_widths_mm, np.arange(len(self.joints_mm)))
        )
        island = torch.hypot((level % 1 - 0.5) * 2, across / half_width)
        soft = _ramp((island - self.ossified) * 10) * _ramp(half_width + 4 - across.abs()) * _ramp(12 - out.abs())
        # The manubrium is bone from birth, and the lowest pieces come last.
        soft = torch.where(level < 0.6, 0, torch.where(level > 4, _ramp(half_width + 6 - across.abs()), soft))
        # Marrow can be as dark as fat, so the sternum is found by its shape as well.
        core = _ramp(6 * (1 - torch.hypot(across / (half_width + 2), out / 6))) * (along < self.joints_mm[-1])
        soft = soft * (out.abs() < 13) * torch.maximum(core, ((voxels.hu - 60) / 40).clamp(0, 1))
        bone = torch.lerp(voxels.hu, voxels.hu.clamp(min=260), core * (1 - voxels.share) * (level >= 0.6))
        voxels.hu = torch.lerp(bone, self.hu + _grain(voxels), soft)


@dataclass(frozen=True)
class Implant:
    """Plastic or metal. It leaves the cartilage's own voxels and labels alone."""

    course: Tube
    half_height_mm: float
    half_depth_mm: float
    hu: float
    bore_mm: float = 0.0
    """The radius of its hollow."""
    bore_hu: float = 0.0

    def where(self, voxels: Voxels) -> Tensor:
        return self.course.is_near(voxels.points_mm, self.half_height_mm + 2)

    def apply(self, voxels: Voxels) -> None:
        places = self.course.places_of(voxels.points_mm)
        depth, from_ends = _depths_in_bar(places, self.course, self.half_height_mm, self.half_depth_mm)
        inside = _ramp(torch.minimum(depth, from_ends)) * (1 - voxels.share)
        hollow = _ramp(self.bore_mm - torch.hypot(places[:, 1], places[:, 2])) * (self.bore_mm > 0)
        voxels.hu = torch.lerp(voxels.hu, self.hu + hollow * (self.bore_hu - self.hu) + _grain(voxels), inside)


Edit = Removal | Growth | UnossifiedSternum | Implant


def apply_edits(edits: Iterable[Edit], voxels: Voxels) -> None:
    for edit in edits:
        at = edit.where(voxels).nonzero(as_tuple=True)
        if len(at[0]):
            some = Voxels(voxels.points_mm[at], voxels.hu[at], voxels.share[at], voxels.labels[at])
            edit.apply(some)
            voxels.hu[at], voxels.share[at], voxels.labels[at] = some.hu, some.share, some.labels


def _depths_in_bar(places: Tensor, course: Tube, half_height_mm: float, half_depth_mm: float) -> tuple[Tensor, Tensor]:
    """How far each place lies within an elliptical bar's side, and within its nearer end."""
    along, up, out = places.T
    length = (len(course.centres_mm) - 1) * course.step_mm
    depth = (1 - torch.hypot(up / half_height_mm, out / half_depth_mm)) * half_depth_mm
    return depth, torch.minimum(along, length - along)


def _ramp(depth_mm: Tensor) -> Tensor:
    return (depth_mm / 2 + 0.5).clamp(0, 1)


def _grain(voxels: Voxels) -> Tensor:
    """About 9 HU of texture, as coarse as a scanner's on any grid."""
    waves = _WAVES.to(voxels.points_mm)
    return 3.7 * torch.sin(voxels.points_mm @ waves[:3] + 4 * waves[3]).sum(-1)
