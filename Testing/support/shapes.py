"""Label maps of tubes whose length and section are known exactly."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from slenderseg.cartilage.measures import measure_cartilages
from slenderseg.io.geometry import index_to_world, like


def tube(length, width, thickness, radius=1e5, tip=1.0, lift=0.0):
    """Bent in the x-y plane, wide along z, and narrowing evenly to `tip` times its first section."""

    def holds(points):
        x, y, z = points.T
        along = radius * np.arctan2(x, radius - y) / length + 0.5
        scale = np.interp(along, (0, 1), (1, tip))
        section = np.hypot(2 * (np.hypot(x, radius - y) - radius) / thickness, 2 * (z - lift) / width)
        return (along >= 0) & (along <= 1) & (section <= scale)

    return holds


def round_tube(line, diameter):
    def holds(points):
        distance, nearest = cKDTree(line).query(points, distance_upper_bound=diameter / 2)
        return np.isfinite(distance) & (nearest > 0) & (nearest < len(line) - 1)

    return holds


def block(low, high):
    return lambda points: ((points >= low) & (points <= high)).all(axis=1)


def label_map(shapes, spacing=(1, 1, 1), turn=(0, 0, 0), half_size=(75, 55, 50)):
    """`shapes` are (label, shape); earlier ones win. `turn` is in degrees about x, y and z."""
    labels = sitk.Image((2 * np.array(half_size) / spacing).astype(int).tolist(), sitk.sitkUInt8)
    labels.SetSpacing(spacing)
    labels.SetOrigin((0.137 - np.array(half_size)).tolist())
    shape = labels.GetSize()[::-1]
    points = index_to_world(labels, np.indices(shape).reshape(3, -1).T)
    points = points @ Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    values = np.zeros(len(points), np.uint8)
    for label, holds in reversed(shapes):
        values[holds(points)] = label
    return like(values.reshape(shape), labels)


def measured(labels):
    return measure_cartilages(sitk.Cast(labels > 0, sitk.sitkInt16) * 100, labels)
