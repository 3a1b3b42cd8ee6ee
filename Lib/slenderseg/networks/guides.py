"""Rough lines for the refiner, from the segmenter's looks."""

import numpy as np
import torch

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import NAMES
from slenderseg.cartilage.centerlines import from_the_rib, rough_line
from slenderseg.cartilage.solid import solids_of
from slenderseg.cartilage.tidying import tidied
from slenderseg.io.geometry import filling
from slenderseg.networks.looks import Look, foreground_at, numbers_at
from slenderseg.networks.tensors import as_array
from slenderseg.networks.tracking import Guide
from slenderseg.networks.views import from_unit

_LIKELY = 0.3
_SHORTEST_MM = 4.0


def guides_from(looks: list[Look], landmarks_mm: dict[str, np.ndarray]) -> list[Guide]:
    """One for each piece that is likely cartilage. The refiner has the last word on it."""
    first = looks[0]
    voxels = (first.foreground > 0.02).nonzero()
    points = from_unit((2 * (voxels + 0.5) / voxels.new_tensor(first.foreground.shape) - 1).flip(1), first.box_mm)
    kept = foreground_at(looks, points) > _LIKELY
    labels = torch.zeros_like(first.foreground, dtype=torch.uint8)
    labels[voxels[kept].unbind(1)] = (numbers_at(looks, points[kept]).argmax(1) + 1).byte()
    solids = solids_of(tidied(filling(as_array(labels), as_array(first.box_mm)), landmarks_mm))
    lines = [(name, rough_line(piece, name[0])) for name, solid in solids.items() for piece in solid.pieces()[:3]]
    return [Guide(name, line) for name, line in lines if curves.length(line) > _SHORTEST_MM]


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
