"""The straight core of a stretch of cartilage, and how blocks are packed into it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from slenderseg.cartilage import curves
from slenderseg.harvest.donor import Donor
from slenderseg.harvest.technique import Graft

_PIXEL_MM = 0.25
_ACROSS_MM, _THROUGH_MM = np.arange(-12, 12.1, 0.75), np.arange(-7.5, 7.6, 0.75)

Rectangle = tuple[int, int, int, int]
"""Its first row and column in a core's section, and how many of each it takes."""


@dataclass(frozen=True)
class Core:
    """The section that stays inside the cartilage all the way along one straight line."""

    centre_mm: np.ndarray
    axes: np.ndarray
    """Along, through and across."""
    depths_mm: np.ndarray
    """How far under the surface each spot of the section lies, indexed (through, across)."""

    def size_mm(self, under_mm: float) -> tuple[float, float]:
        """Its width and thickness."""
        inside = self.depths_mm >= under_mm
        return float(inside.sum(axis=1).max() * _PIXEL_MM), float(inside.sum(axis=0).max() * _PIXEL_MM)

    def packed(self, grafts: Sequence[Graft], under_mm: float) -> dict[Graft, Rectangle]:
        """As many as it holds side by side, if it holds the first."""
        best: dict[Graft, Rectangle] = {}
        for lead in _places(self.depths_mm >= under_mm, grafts[0], rows_apart=3):
            free, packing = self.depths_mm >= under_mm, dict[Graft, Rectangle]()
            for graft in grafts:
                if place := next(iter(_places(free, graft)), None) if packing else lead:
                    row, column, rows, columns = packing[graft] = place
                    free[row : row + rows, column : column + columns] = False
            best = max(best, packing, key=len)
            if len(best) == len(grafts):
                break
        return best

    def corners_mm(self, graft: Graft, place: Rectangle) -> np.ndarray:
        row, column, rows, columns = place
        middle = np.array([_THROUGH_MM[0], _ACROSS_MM[0]]) + _PIXEL_MM * np.array([row, column])
        middle += _PIXEL_MM * (np.array([rows, columns]) - 1) / 2
        section = sorted((graft.thickness_mm, graft.width_mm), reverse=rows > columns)
        corners = np.array(list(product((-0.5, 0.5), repeat=3))) * (graft.length_mm, *section) + (0, *middle)
        return (self.centre_mm + corners @ self.axes).reshape(2, 2, 2, 3)


def core_of(donor: Donor, from_mm: float, to_mm: float) -> Core:
    line = donor.point_at(np.linspace(from_mm, to_mm, 9))
    centre, along = line.mean(axis=0), curves.unit(line[-1] - line[0])
    voxels = donor.solid.points_mm[(donor.voxel_places_mm >= from_mm) & (donor.voxel_places_mm <= to_mm)]
    voxels = voxels[np.linalg.norm(voxels - centre, axis=1) < to_mm - from_mm + 10]
    _, outward, sideways = curves.frames(np.stack([centre, centre + along]), donor.frames[1].mean(axis=0)[None])
    plane = np.stack([outward[0], sideways[0] * (-1 if donor.name[0] == "L" else 1)])
    offsets = (voxels - centre) @ plane.T
    # The section is turned to lie along the cartilage's width.
    turn = np.arctan2(2 * np.sum(offsets[:, 0] * offsets[:, 1]), np.sum(offsets[:, 1] ** 2 - offsets[:, 0] ** 2)) / 2
    axes = np.vstack([along, np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) @ plane])
    steps = np.linspace(-0.5, 0.5, int((to_mm - from_mm) / 3) + 2) * (to_mm - from_mm)
    section = centre + np.stack(np.meshgrid(_THROUGH_MM, _ACROSS_MM, indexing="ij"), axis=-1) @ axes[1:]
    fullness = donor.solid.fullness(section)
    # Most of the section is empty at the middle, and need not be followed to the ends.
    near = fullness > 0.01
    fullness[near] = donor.solid.fullness(section[near] + steps[:, None, None] * along).min(axis=0)
    zoom = [(3 * count - 2) / count for count in fullness.shape]
    inside = np.pad(ndimage.zoom(fullness, zoom, order=1)[1:-1, 1:-1] > 0.5, 1)
    return Core(centre, axes, (ndimage.distance_transform_edt(inside) - 0.5) * _PIXEL_MM)


def _places(free: np.ndarray, graft: Graft, rows_apart: int = 1000) -> list[Rectangle]:
    """Against the deep edge and to one side, lying flat and then on edge, and then `rows_apart` farther out."""
    sums = np.pad(free, ((1, 0), (1, 0))).cumsum(axis=0).cumsum(axis=1)
    thin, wide = (int(np.ceil(mm / _PIXEL_MM - 1e-6)) for mm in sorted((graft.thickness_mm, graft.width_mm)))
    places = []
    for rows, columns in ((thin, wide), (wide, thin)):
        counts = sums[rows:, columns:] - sums[:-rows, columns:] - sums[rows:, :-columns] + sums[:-rows, :-columns]
        fits = counts == rows * columns
        places += [
            (int(r), int(fits[r].argmax()), rows, columns) for r in np.flatnonzero(fits.any(axis=1))[::rows_apart]
        ]
    return places
