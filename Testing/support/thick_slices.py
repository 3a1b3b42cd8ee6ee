"""A labelled scan as it would be if it were reconstructed in thicker slices. Its labels stay on the finer grid."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from slenderseg.io.geometry import filling, world_bounds

PLANES = ("axial", "coronal", "sagittal")
ADULT_SLICES_MM = {"axial": (4, 5, 7.5, 10), "coronal": (3, 5), "sagittal": (3, 5)}
CHILD_SLICES_MM = {"axial": (3, 4, 5), "coronal": (3,)}


def slicings_of(scan, slices_mm):
    """Each with its name. None is thinner than the scan's own slices."""
    for plane, own_mm in zip(PLANES, scan.ct.GetSpacing()[::-1], strict=True):
        yield from ((f"{plane} {mm} mm", in_slices(scan, plane, mm)) for mm in slices_mm.get(plane, ()) if mm > own_mm)


def in_slices(scan, plane, slice_mm):
    """They span the same box, so they can be a little thinner than asked. Each is the mean of what it covers."""
    hu, box, axis = sitk.GetArrayViewFromImage(scan.ct), world_bounds(scan.ct), PLANES.index(plane)
    count = int(np.ceil(np.ptp(box, axis=0)[2 - axis] / slice_mm))
    thin, thick = np.linspace(0, count, hu.shape[axis] + 1), np.arange(count)[:, None]
    shares = np.diff(np.clip(thin - thick, 0, 1), axis=1).astype(np.float32)
    means = np.moveaxis(np.tensordot(shares, hu, (1, axis)), 0, axis)
    return replace(scan, ct=filling(means.round().astype(np.int16), box), original=scan.ct)
