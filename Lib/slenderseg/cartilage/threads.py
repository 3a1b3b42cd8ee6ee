"""The thinnest label that follows a line without a break."""

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage import curves
from slenderseg.io.geometry import is_inside, world_to_index

_ABOUT_MM = 0.8 * np.vstack([np.eye(3), -np.eye(3), np.zeros(3)])


def thread_along(grid: sitk.Image, line_mm: np.ndarray) -> tuple[np.ndarray, ...]:
    """Its voxels, as an index. A tip thinner than a slice fills half of no voxel, and would fall apart."""
    points = (curves.every(line_mm, 0.5)[:, None] + _ABOUT_MM).reshape(-1, 3)
    voxels = np.round(world_to_index(grid, points[is_inside(grid, points)])).astype(int)
    return tuple(np.minimum(voxels, np.array(grid.GetSize()[::-1]) - 1).T)
