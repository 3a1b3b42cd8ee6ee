"""Rough lines for the refiner, from the segmenter's looks."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import NAMES
from slenderseg.cartilage.centerlines import from_the_rib, rough_line
from slenderseg.cartilage.solid import solids_of
from slenderseg.cartilage.tidying import tidied
from slenderseg.io.geometry import filling
from slenderseg.networks.looks import Look, foreground_at, numbers_at
from slenderseg.networks.tensors import as_array
from slenderseg.networks.tracking import Guide, Track
from slenderseg.networks.views import from_unit

_LIKELY = 0.3
_SHORTEST_MM = 4.0
_CLEAR_MM, _LEFT_OVER_MM, _LEFT_OVER_MM3 = 3.0, 12.0, 700.0
_FIRST_STRETCH_MM, _STEP_DOWN_MM = 22, np.array([0, 20, -18])
"""From one rib's end to the next among the 8th to 10th, as in the training scans."""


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
    points = from_unit((2 * (voxels + 0.5) / voxels.new_tensor(first.foreground.shape) - 1).flip(1), first.box_mm)
    kept = foreground_at(looks, points) > _LIKELY
    labels = numbers_at(looks, points[kept]).argmax(1) + 1
    return Likely(as_array(voxels[kept]), as_array(points[kept]), as_array(labels), first)


def guides_from(likely: Likely, landmarks_mm: dict[str, np.ndarray]) -> list[Guide]:
    solids = solids_of(tidied(likely.image(likely.labels), landmarks_mm))
    lines = [(name, rough_line(piece, name[0])) for name, solid in solids.items() for piece in solid.pieces()[:3]]
    return [Guide(name, line) for name, line in lines if curves.length(line) > _SHORTEST_MM]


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


def guides_below(guides: list[Guide], scan_box_mm: np.ndarray, scale: float) -> list[Guide]:
    """Where a 9th or 10th would start. Few scans show them, so the one above tells that better than the landmarks."""
    found, below = {guide.name for guide in guides}, []
    for side, number in product("LR", (9, 10)):
        above = [guide.line_mm for guide in guides if guide.name == f"{side}{number - 1}"]
        if above and f"{side}{number}" not in found:
            hindmost = max(above, key=lambda line: line[0, 1])
            line = curves.every(hindmost, scale)[:_FIRST_STRETCH_MM] + scale * _STEP_DOWN_MM
            line = line[line[:, 2] > scan_box_mm[0, 2]]
            if curves.length(line) > _SHORTEST_MM:
                below.append(Guide(f"{side}{number}", line))
    return below


def guides_for_missing(found: set[str], landmarks_mm: dict[str, np.ndarray], scan_box_mm: np.ndarray) -> list[Guide]:
    """The thinnest cartilages can slip through the segmenter's grid, and yet have their landmarks in place."""
    guides = []
    for name in NAMES:
        points = landmarks_mm[name]
        points = points[((points > scan_box_mm[0]) & (points < scan_box_mm[1])).all(axis=1)]
        if name not in found and len(points) >= 3:
            centre = points.mean(axis=0)
            direction = np.linalg.svd(points - centre)[2][0]
            along = (points - centre) @ direction
            if np.ptp(along) > _SHORTEST_MM:
                course = np.polynomial.polynomial.polyfit(along, points, 2 if np.ptp(along) > 40 else 1)
                line = np.polynomial.polynomial.polyval(np.linspace(along.min(), along.max(), 20), course).T
                guides.append(Guide(name, from_the_rib(line, name[0])))
    return guides
