"""Put the slices of a series on a square, even grid, or refuse where that would give a wrong length."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from slenderseg.errors import InputError
from slenderseg.io.dicom_headers import Slice
from slenderseg.io.geometry import AIR_HU
from slenderseg.io.limits import check_extent, check_voxel_count

_SAME_PLACE_MM = 0.01
_STRAIGHT_WITHIN_MM = 0.5
_HARMLESS_STEP_MM = 2.01
"""Slices this far apart break no cartilage, and earn no warning of thick slices."""
_TISSUE_HU = -300
_CUT_FROM_MM = 10


@dataclass(frozen=True)
class Stack:
    slices: list[Slice]
    """One for each place, along the normal."""
    repeats: list[tuple[int, Slice]]
    """Further slices, each with the index of the one at its place."""
    direction: np.ndarray
    """Columns run along a row, down a column and along the normal."""
    heights_mm: np.ndarray
    """From the first slice."""
    shifts_px: np.ndarray
    """How far a tilted gantry has moved each slice within its plane: along a row, and down a column."""

    @property
    def even_step_mm(self) -> float | None:
        step = float(self.heights_mm[-1] / (len(self.slices) - 1))
        is_even = np.abs(self.heights_mm - step * np.arange(len(self.slices))).max() <= max(0.2 * step, 0.11)
        return step if is_even else None

    @property
    def is_regular(self) -> bool:
        return bool(self.even_step_mm) and not self.shifts_px.any()

    @property
    def grid_heights_mm(self) -> np.ndarray:
        steps, span = np.diff(self.heights_mm), self.heights_mm[-1]
        if self.even_step_mm:
            return np.linspace(0, span, len(self.slices))
        # A finer grid would hide thick slices from the warning that they earn.
        count = round(span / np.median(steps)) if steps.max() <= _HARMLESS_STEP_MM else int(span / steps.max() + 1e-3)
        return np.linspace(0, span, count + 1)

    def corner_mm(self, shift_px: np.ndarray, height_mm: float) -> np.ndarray:
        return self.slices[0].position_mm + self.direction @ (*shift_px * self.slices[0].pixel_mm, height_mm)


def stack_of(slices: list[Slice], folder: Path) -> Stack:
    """From the headers alone."""
    axes, pixel_mm = slices[0].axes, slices[0].pixel_mm
    if not np.allclose(axes @ axes.T, np.eye(2), atol=0.01) or min(pixel_mm) <= 0:
        raise InputError(f"{folder} stores an impossible orientation or pixel size. Export the series again.")
    if not np.allclose([one.pixel_mm for one in slices], pixel_mm, rtol=2e-3, atol=0):
        raise InputError(f"The slices in {folder} differ in pixel size. Keep one reconstruction of the series.")
    kept, repeats = _one_for_each_place(slices, np.cross(*axes))
    if len(kept) < 2:
        raise several_at_one_place(folder)
    direction = np.stack([*kept[0].axes, np.cross(*axes)], axis=1)
    places = np.linalg.solve(direction, np.array([one.position_mm - kept[0].position_mm for one in kept]).T).T
    is_straight = np.linalg.norm(places[:, :2], axis=1).max() <= _STRAIGHT_WITHIN_MM
    stack = Stack(kept, repeats, direction, places[:, 2], (places[:, :2] / pixel_mm * (not is_straight)).round(2))
    if not stack.even_step_mm:
        _check_for_gaps(stack, folder)
    size = [int(count) for count in np.ptp(stack.shifts_px.round(), axis=0) + kept[0].file.shape[:0:-1]]
    check_extent(folder, [*size, 1], [*pixel_mm, stack.heights_mm[-1]])
    check_voxel_count(folder, [*size, max(len(slices), len(stack.grid_heights_mm))])
    return stack


def several_at_one_place(folder: Path) -> InputError:
    return InputError(
        f"{folder} has several different slices at one position, as from two phases or scans. Export one of them alone."
    )


def image_of(stack: Stack, values: np.ndarray) -> sitk.Image:
    """`values` holds the pixels of `stack.slices`. A straight, even stack keeps them as they are."""
    start_px, heights = np.zeros(2), stack.grid_heights_mm
    if stack.shifts_px.any():
        values, start_px = _straightened(stack, values)
    if not stack.even_step_mm:
        values = _at_heights(values, np.interp(heights, stack.heights_mm, np.arange(len(values))))
    image = sitk.GetImageFromArray(values)
    image.SetOrigin(stack.corner_mm(start_px, 0).tolist())
    image.SetSpacing([*stack.slices[0].pixel_mm, float(heights[1])])
    image.SetDirection(stack.direction.ravel().tolist())
    return image


def _one_for_each_place(slices: list[Slice], normal: np.ndarray) -> tuple[list[Slice], list[tuple[int, Slice]]]:
    kept: list[Slice] = []
    repeats = []
    for one in sorted(slices, key=lambda one: float(one.position_mm @ normal)):
        if kept and (one.position_mm - kept[-1].position_mm) @ normal < _SAME_PLACE_MM:
            repeats.append((len(kept) - 1, one))
        else:
            kept.append(one)
    return kept, repeats


def _check_for_gaps(stack: Stack, folder: Path) -> None:
    """A wide step is no gap where the slices are as thick as it, or where no further slice would fit in."""
    steps, thickness = np.diff(stack.heights_mm), np.array([one.thickness_mm for one in stack.slices])
    is_covered = steps <= 1.25 * np.maximum(thickness[:-1], thickness[1:])
    gaps = np.flatnonzero(~is_covered & (steps > max(_HARMLESS_STEP_MM, 1.5 * steps.min())))
    if len(gaps):
        widest = gaps[steps[gaps].argmax()]
        raise InputError(
            f"Slices are missing or uneven in {folder}: the one after {stack.slices[widest].file.path.name} lies "
            f"{steps[widest]:.3g} mm away, where the closest are {steps.min():.3g} mm apart. "
            "A cartilage could seem shorter than it is. Copy or export the whole series again."
        )


def _straightened(stack: Stack, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each slice moved back within its own plane, on a wider grid; and where that grid starts."""
    whole = stack.shifts_px.round().astype(int)
    low, size = whole.min(axis=0), np.array(values.shape[:0:-1])
    wide = np.full((len(values), *(whole.max(axis=0) - low + size)[::-1]), AIR_HU, np.int16)
    for target, pixels, (x, y), rest in zip(wide, values, whole - low, stack.shifts_px - whole, strict=True):
        target[y : y + size[1], x : x + size[0]] = ndimage.shift(pixels, rest[::-1], order=1, mode="nearest")
    (left, right), (top, bottom) = (_trusted_range(stack, values, whole[:, axis], axis) - low[axis] for axis in (0, 1))
    if left >= right or top >= bottom:
        raise InputError(
            f"{stack.slices[0].file.path.parent} was scanned with a gantry tilted too far for its field of view. "
            "Export a reconstruction without tilt."
        )
    return wide[:, top:bottom, left:right], low + (left, top)


def _trusted_range(stack: Stack, values: np.ndarray, starts: np.ndarray, axis: int) -> np.ndarray:
    """Where a slice's edge cuts the body, the grid ends too: air beyond would make a cut cartilage seem whole."""
    count, ends = values.shape[2 - axis], []
    for edge, outward in ((0, -1), (-1, 1)):
        tissue_mm = (values.take(edge, 2 - axis) > _TISSUE_HU).sum(axis=1) * stack.slices[0].pixel_mm[1 - axis]
        # The table and the back often reach the edge, and no cartilage lies there.
        is_behind = outward * stack.direction[1, axis] > 0.5
        cutting = outward * starts[(tissue_mm >= _CUT_FROM_MM) & (not is_behind)]
        ends.append(outward * cutting.min(initial=(outward * starts).max()))
    return np.array(ends) + (0, count)


def _at_heights(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    even = np.empty((len(indices), *values.shape[1:]), np.int16)
    for target, index in zip(even, indices.tolist(), strict=True):
        below = min(int(index), len(values) - 2)
        target[:] = np.rint(values[below] * (below + 1 - index) + values[below + 1] * (index - below))
    return even
