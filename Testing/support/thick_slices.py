"""A labelled scan as it would be if it were reconstructed in thicker slices. Its labels stay on the finer grid."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from slenderseg.io.geometry import filling, like, resample_box, world_bounds

PLANES = ("axial", "coronal", "sagittal")
ADULT_SLICES_MM = {"axial": (4, 5, 7.5, 10), "coronal": (3, 5), "sagittal": (3, 5)}
CHILD_SLICES_MM = {"axial": (3, 4, 5), "coronal": (3,)}


def slicings_of(scan, slices_mm):
    """Each with its name. None is thinner than the scan's own slices."""
    for plane, own_mm in zip(PLANES, scan.ct.GetSpacing()[::-1], strict=True):
        yield from ((f"{plane} {mm} mm", in_slices(scan, plane, mm)) for mm in slices_mm.get(plane, ()) if mm > own_mm)


def disguises_of(scan):
    """Thick axial slices on a grid that does not show it, each with its name."""
    for mm in (5, 7.5):
        yield (
            f"axial {mm} mm, resampled to 1 mm",
            replace(scan, ct=resampled(in_slices(scan, "axial", mm).ct, 1), original=scan.ct),
        )
    yield "axial 6 mm, overlapping", replace(scan, ct=overlapping(scan.ct, 6), original=scan.ct)


def resampled(ct, step_mm, axis=2, nearest=False):
    box, size = world_bounds(ct), list(ct.GetSize())
    size[axis] = round(np.ptp(box[:, axis]) / step_mm)
    return sitk.Cast(resample_box(ct, box, size, labels=nearest, extrapolate=True), sitk.sitkInt16)


def overlapping(ct, slice_mm):
    """Each axial slice becomes the mean of as many as come nearest to that thickness, about their middle."""
    count = round(slice_mm / ct.GetSpacing()[2])
    thick = like(ndimage.uniform_filter1d(sitk.GetArrayViewFromImage(ct), count, axis=0), ct)
    thick.SetOrigin(ct.TransformContinuousIndexToPhysicalPoint((0, 0, 0 if count % 2 else -0.5)))
    return thick


def in_slices(scan, plane, slice_mm):
    """They span the same box, so they can be a little thinner than asked. Each is the mean of what it covers."""
    hu, box, axis = sitk.GetArrayViewFromImage(scan.ct), world_bounds(scan.ct), PLANES.index(plane)
    count = int(np.ceil(np.ptp(box, axis=0)[2 - axis] / slice_mm))
    thin, thick = np.linspace(0, count, hu.shape[axis] + 1), np.arange(count)[:, None]
    shares = np.diff(np.clip(thin - thick, 0, 1), axis=1).astype(np.float32)
    means = np.moveaxis(np.tensordot(shares, hu, (1, axis)), 0, axis)
    return replace(scan, ct=filling(means.round().astype(np.int16), box), original=scan.ct)
