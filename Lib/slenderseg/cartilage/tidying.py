"""Remove a network's stray voxels, by where each cartilage is known to run."""

from collections.abc import Container

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import LABELS
from slenderseg.cartilage.solid import Solid, solids_of
from slenderseg.io.geometry import like

_SMALLEST_ML, _SMALLEST_UNCONFIRMED_ML = 0.03, 0.5
_SMALLEST_SHARE = 0.08
_FARTHEST_MAIN_MM = 30.0
_FARTHEST_OTHER_MM = 12.0


def tidied(labels: sitk.Image, courses_mm: dict[str, np.ndarray], unconfirmed: Container[str] = ()) -> sitk.Image:
    """A stray piece joins the cartilage that it lies against, or goes. That also clears the liver and heart."""
    values, voxel_ml = sitk.GetArrayFromImage(labels), float(np.prod(labels.GetSpacing())) / 1000
    strays: list[Solid] = []
    for name, solid in solids_of(labels).items():
        course, main_ml = cKDTree(curves.every(courses_mm[name], 2.0)), 0.0
        smallest_ml = _SMALLEST_UNCONFIRMED_ML if name in unconfirmed else _SMALLEST_ML
        for piece in solid.pieces():
            volume_ml, distance = len(piece.voxels) * voxel_ml, np.median(course.query(piece.points_mm[::5])[0])
            is_near = distance < (_FARTHEST_OTHER_MM if main_ml else _FARTHEST_MAIN_MM)
            if is_near and volume_ml > max(smallest_ml, _SMALLEST_SHARE * main_ml):
                main_ml = main_ml or volume_ml
            else:
                strays.append(piece)
                values[tuple((piece.voxels + piece.start).T)] = 0
    for piece in strays:
        rim = np.argwhere(ndimage.binary_dilation(piece.mask)) + piece.start
        touching = np.bincount(values[tuple(np.clip(rim, 0, np.array(values.shape) - 1).T)], minlength=len(LABELS) + 1)[
            1:
        ]
        if touching.any():
            values[tuple((piece.voxels + piece.start).T)] = touching.argmax() + 1
    return like(values, labels)
