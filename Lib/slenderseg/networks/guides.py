"""Rough lines for the refiner, from the segmenter's looks."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import number_of
from slenderseg.cartilage.centerlines import rough_line
from slenderseg.cartilage.ribs import RibEnd
from slenderseg.cartilage.solid import solids_of
from slenderseg.cartilage.tidying import tidied
from slenderseg.io.geometry import filling, is_inside
from slenderseg.networks.looks import Look, foreground_at, numbers_at
from slenderseg.networks.tensors import as_array
from slenderseg.networks.tracking import Guide, Track
from slenderseg.networks.tubes import Cage, cage_around

_LIKELY = 0.3
_SHORTEST_MM = 4.0
_CLEAR_MM, _LEFT_OVER_MM, _LEFT_OVER_MM3 = 3.0, 12.0, 700.0
_ABOUT_RIB_END_MM = (-12, 12)
_SHARE_OF_WIDTH = np.array([0.40, 0.39, 0.47, 0.58, 0.66, 0.76, 1, 1, 1, 1])
"""How far out each number reaches, as a median of the tracings. Many scans that the refiner knows end at the 7th."""


@dataclass(frozen=True)
class Likely:
    """The voxels of the segmenter's grid that are likely cartilage. The refiner has the last word on them."""

    voxels: np.ndarray
    points_mm: np.ndarray
    labels: np.ndarray
    look: Look

    def image(self, labels: np.ndarray) -> sitk.Image:
        values = np.zeros(self.look.foreground.shape, np.uint8)
        values[tuple(self.voxels.T)] = labels
        return filling(values, as_array(self.look.box_mm))


def likely_in(looks: list[Look]) -> Likely:
    first = looks[0]
    voxels = (first.foreground > 0.02).nonzero()
    points = first.centres_mm(voxels)
    kept = foreground_at(looks, points) > _LIKELY
    labels = numbers_at(looks, points[kept]).argmax(1) + 1
    return Likely(as_array(voxels[kept]), as_array(points[kept]), as_array(labels), first)


def guides_from(likely: Likely, landmarks_mm: dict[str, np.ndarray]) -> list[Guide]:
    solids = solids_of(tidied(likely.image(likely.labels), landmarks_mm))
    lines = [(name, rough_line(piece, name[0])) for name, solid in solids.items() for piece in solid.pieces()[:3]]
    return [Guide(name, line) for name, line in lines if curves.length(line) > _SHORTEST_MM]


def cage_of(guides: list[Guide]) -> Cage:
    """The whole cage, though a short scan or a harvest leaves out the low cartilages that are its widest part."""
    points = np.concatenate([guide.line_mm for guide in guides])
    outermost = [max(guides, key=lambda guide: (sign * guide.line_mm[:, 0]).max()) for sign in (-1, 1)]
    if [guide.name[0] for guide in outermost] != ["R", "L"]:
        return cage_around(points)
    shares = _SHARE_OF_WIDTH[[number_of(guide.name) - 1 for guide in outermost]]
    corners = np.array([points.min(axis=0), points.max(axis=0)])
    corners[:, 0] += (-1, 1) * (1 - shares) * np.ptp(points[:, 0]) / shares.sum()
    return cage_around(corners)


def guides_for_rest(likely: Likely, tracks: list[Track], scale: float) -> list[Guide]:
    """Two neighbours that the segmenter gave one number have had one guide, so one of them is left over."""
    tracked = np.concatenate([as_array(one.points_mm[::3]) for one in tracks])
    is_left_over = np.isinf(cKDTree(tracked).query(likely.points_mm, distance_upper_bound=_CLEAR_MM * scale)[0])
    guides = []
    for name, solid in solids_of(likely.image(likely.labels * is_left_over)).items():
        piece = solid.pieces()[0]
        if len(piece.voxels) * piece.spacing_mm.prod() > _LEFT_OVER_MM3 * scale**3:
            guides.append(Guide(name, rough_line(piece, name[0])))
    return [guide for guide in guides if curves.length(guide.line_mm) > _LEFT_OVER_MM * scale]


def guide_at(end: RibEnd, name: str, scan: sitk.Image, scale: float) -> Guide | None:
    line = end.point_mm + scale * np.arange(*_ABOUT_RIB_END_MM)[:, None] * end.heading
    line = line[is_inside(scan, line)]
    return Guide(name, line) if len(line) * scale > _SHORTEST_MM else None
