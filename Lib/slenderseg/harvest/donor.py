"""One cartilage as a donor: what it is like at each millimetre of its length."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves
from slenderseg.cartilage.centerlines import Centerline
from slenderseg.cartilage.measures import Cartilage
from slenderseg.cartilage.solid import Solid
from slenderseg.cartilage.tracing import outward_from
from slenderseg.harvest.chest import skin_distances
from slenderseg.harvest.pieces import END_ERROR_MM, TIP_ERROR_MM, Stretch
from slenderseg.harvest.technique import Technique
from slenderseg.io.geometry import sample
from slenderseg.io.scanned_field import ScannedField

End = Literal["sternum", "tip", "unseen"]
STEP_MM = 0.25
"""Places for cuts are tried this far apart."""


@dataclass(frozen=True)
class Donor:
    cartilage: Cartilage
    line: Centerline
    solid: Solid
    ct: sitk.Image
    scanned: ScannedField
    technique: Technique
    axis_xy_mm: np.ndarray
    starts_at_junction: bool
    """False where the scan or a gap hides the rib's end."""
    ends_at: End

    @property
    def name(self) -> str:
        return self.cartilage.name

    @cached_property
    def along_mm(self) -> np.ndarray:
        return curves.arc_lengths(self.line.points_mm)

    @property
    def length_mm(self) -> float:
        return float(self.along_mm[-1])

    @property
    def between_stumps_mm(self) -> tuple[float, float]:
        """An end that cannot be seen may lie just beyond, so it keeps its stump too."""
        end = self.length_mm - self.technique.sternum_stump_mm * (self.ends_at != "tip")
        return min(self.technique.rib_stump_mm, self.length_mm), max(end, 0.0)

    @cached_property
    def places_mm(self) -> np.ndarray:
        return np.arange(0, self.length_mm + 1e-6, STEP_MM)

    def at_places(self, profile: np.ndarray) -> np.ndarray:
        return np.interp(self.places_mm, self.along_mm, profile)

    def within(self, from_mm: float, to_mm: float) -> np.ndarray:
        return (self.places_mm >= from_mm - 1e-6) & (self.places_mm <= to_mm + 1e-6)

    def free(self, taken: Iterable[Stretch]) -> np.ndarray:
        """The places between the stumps that no other piece has."""
        free = self.within(*self.between_stumps_mm)
        for stretch in taken:
            if stretch.cartilage == self.name:
                free &= ~self.within(stretch.from_mm + STEP_MM, stretch.to_mm - STEP_MM)
        return free

    def error_mm(self, to_mm: float, usable: np.ndarray) -> float:
        """Our error in the length of a stretch that ends there."""
        reaches_tip = self.ends_at == "tip" and to_mm >= self.places_mm[usable].max(initial=0) - 1
        return TIP_ERROR_MM if reaches_tip else END_ERROR_MM

    def point_at(self, along_mm: float | np.ndarray) -> np.ndarray:
        return np.stack([np.interp(along_mm, self.along_mm, axis) for axis in self.line.points_mm.T], axis=-1)

    def place_of(self, points_mm: np.ndarray) -> np.ndarray:
        """How far along each point lies. It runs on past the ends."""
        nearest = self._stations.query(points_mm)[1]
        ahead = np.sum((points_mm - self.line.points_mm[nearest]) * self.frames[0][nearest], axis=-1)
        return self.along_mm[nearest] + ahead

    @cached_property
    def body_mm(self) -> np.ndarray:
        """Its voxels, without strays and other pieces."""
        return self.solid.points_mm[self._stations.query(self.solid.points_mm)[0] < 18]

    @cached_property
    def voxel_places_mm(self) -> np.ndarray:
        return self.place_of(self.solid.points_mm)

    @cached_property
    def frames(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return curves.frames(self.line.points_mm, outward_from(self.axis_xy_mm, self.line.points_mm))

    @cached_property
    def widths_mm(self) -> np.ndarray:
        return ndimage.median_filter(self.line.widths_mm, 3, mode="nearest")

    @cached_property
    def thicknesses_mm(self) -> np.ndarray:
        return ndimage.median_filter(self.line.thicknesses_mm, 3, mode="nearest")

    @cached_property
    def calcified_pct(self) -> np.ndarray:
        """Of the voxels within 1.5 mm of each section."""
        return self.calcified_pct_between(self.along_mm - 1.5, self.along_mm + 1.5)

    def calcified_pct_between(self, from_mm: float | np.ndarray, to_mm: float | np.ndarray) -> np.ndarray:
        places, counts = self._calcified_so_far
        first, last = np.searchsorted(places, from_mm), np.searchsorted(places, to_mm)
        return 100 * (counts[last] - counts[first]) / np.maximum(last - first, 1)

    @property
    def calcified_share_pct(self) -> float:
        return float(self.calcified_pct_between(-np.inf, np.inf))

    @property
    def calcification_grade(self) -> int:
        """0 for none, then 1 to 4 by quarters of the volume."""
        return int(np.ceil(round(self.calcified_share_pct) / 25))

    @cached_property
    def clear_mm(self) -> np.ndarray:
        """The diameter of each section's largest uncalcified core. Infinite where nothing in it is calcified."""
        pixel, asked = 0.5, self.calcified_pct > 0
        offsets, clear = np.arange(-9, 9 + pixel, pixel), np.full(len(asked), np.inf)
        middle, through, across = (v[asked, None, None] for v in (self.line.points_mm, *self.frames[1:]))
        points = middle + through * offsets[:, None, None] + across * offsets[:, None]
        inside = self.solid.fullness(points) > 0.5
        inside[inside] = sample(self.ct, points[inside]) <= self.technique.calcified_above_hu
        clear[asked] = [2 * pixel * ndimage.distance_transform_edt(section).max() for section in inside]
        # A speck stops nobody from bending a strip, and noise makes specks.
        return ndimage.median_filter(clear, 3, mode="nearest")

    @cached_property
    def depths_mm(self) -> np.ndarray:
        """From the skin to the outer face. NaN where the scan shows no skin."""
        places = np.linspace(0, self.length_mm, int(self.length_mm / 5) + 2)
        points = self.point_at(places)
        to_skin, directions = skin_distances(self.scanned.ct, points, outward_from(self.axis_xy_mm, points))
        steps = np.arange(0.125, 15, 0.25)
        inside = self.solid.fullness(points[:, None] + directions[:, None] * steps[:, None]) > 0.5
        # At an end the ray runs along the end face, so the next place stands in for it.
        depths = (to_skin - 0.25 * np.logical_and.accumulate(inside, axis=1).sum(axis=1))[1:-1]
        return np.interp(self.along_mm, places[1:-1], depths) if len(depths) else np.full_like(self.along_mm, np.nan)

    def bend_mm(self, from_mm: float, to_mm: float) -> float:
        """How far the centerline strays from the chord."""
        points = self.point_at(np.linspace(from_mm, to_mm, 25))
        offsets, chord = points - points[0], curves.unit(points[-1] - points[0])
        return float(np.linalg.norm(offsets - np.outer(offsets @ chord, chord), axis=1).max())

    def longest_straight_mm(self, within_mm: float) -> tuple[float, float]:
        along, first, best = self.along_mm, 0, (0.0, 0.0)
        for last in range(1, len(along)):
            if self.bend_mm(along[first], along[last]) > within_mm:
                first += 1
            else:
                best = float(along[first]), float(along[last])
        return best

    @cached_property
    def _stations(self) -> cKDTree:
        return cKDTree(self.line.points_mm)

    @cached_property
    def _calcified_so_far(self) -> tuple[np.ndarray, np.ndarray]:
        hu = sitk.GetArrayViewFromImage(self.ct)[tuple((self.solid.voxels + self.solid.start).T)]
        order = np.argsort(self.voxel_places_mm)
        return self.voxel_places_mm[order], np.cumsum([0, *(hu[order] > self.technique.calcified_above_hu)])


def runs_in(usable: np.ndarray) -> list[tuple[float, float]]:
    """The unbroken stretches of a mask over a donor's places."""
    runs = ndimage.find_objects(ndimage.label(usable)[0])
    return [(run.start * STEP_MM, (run.stop - 1) * STEP_MM) for (run,) in runs]


def longest_run(usable: np.ndarray) -> tuple[float, float]:
    return max(runs_in(usable), key=lambda run: run[1] - run[0], default=(0.0, 0.0))
