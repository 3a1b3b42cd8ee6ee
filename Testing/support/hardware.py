"""A labelled scan with wires, a bar or a tube put in. Nothing moves to make room, so the labels stay true."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from slenderseg.cartilage import curves
from slenderseg.io.geometry import is_inside, like, world_to_index
from slenderseg.networks.tubes import cage_around, offsets, tube_along

STEEL_HU, TUBE_HU, FAINT_TUBE_HU, TOP_HU = 15000, 1300, 300, 3000
_DOT_MM, _BLUR_MM = 0.25, 0.6
_HARDENING, _STEEL_PER_MM = 0.15, 0.3


def with_implanted(scan, kind):
    made, hu = HARDWARE[kind]
    axis = cage_around(np.concatenate(list(scan.lines.values()))).axis_xy_mm
    return replace(scan, ct=_with(scan, made(scan.lines, axis), hu))


def _sternal_wires(lines, axis):
    """A loop round the sternum in each space from the 1st to the 5th."""
    ends = np.array([[lines[f"{side}{number}"][-1] for side in "LR"] for number in range(1, 7)])
    turn = np.linspace(0, 2 * np.pi, 60)[:, None]
    loops = (
        (left + right) / 2 + np.cos(turn) * (np.linalg.norm(left - right) / 2 + 3, 0, 0) + np.sin(turn) * (0, 9, 2)
        for left, right in (ends[1:] + ends[:-1]) / 2
    )
    return np.concatenate([_dots_along(loop, axis, 0.45, 0.45) for loop in loops])


def _pectus_bar(lines, axis):
    """Level, behind the sternum and the 5ths, and on past their ribs."""
    left, right = (tube_along(lines[f"{side}5"], side, axis, 1.0).line_beside(0, -9) for side in "LR")
    course = np.concatenate([left[:-10:8], right[-10::-8]])
    course[:, 2] = (lines["L5"][-1, 2] + lines["R5"][-1, 2]) / 2 - 8
    return _dots_along(curves.extended(curves.smoothed(curves.every(course, 1), 10), 40), axis, 6.5, 1.5)


def _shunt(lines, axis):
    """Down the right side, just in front of the cartilages."""
    fronts = [tube_along(lines[f"R{number}"], "R", axis, 1.0).line_beside(0, 9) for number in range(1, 8)]
    course = np.array([front[np.abs(front[:, 0] - axis[0] + 45).argmin()] for front in fronts])
    return _dots_along(curves.extended(curves.spline_through(course), 40), axis, 1.25, 1.25)


def _drain(lines, axis):
    """Beside the inner half of the left 7th, where an 8th or 9th could run on."""
    course = tube_along(lines["L7"], "L", axis, 1.0).line_beside(-17, 0)
    return _dots_along(course[len(course) // 3 : -20], axis, 2.5, 2.5)


HARDWARE = {
    "sternal wires": (_sternal_wires, STEEL_HU),
    "pectus bar": (_pectus_bar, STEEL_HU),
    "shunt": (_shunt, TUBE_HU),
    "drain": (_drain, TUBE_HU),
    "faint drain": (_drain, FAINT_TUBE_HU),
}


def _dots_along(line, axis, half_height_mm, half_depth_mm):
    up, out = (offsets(2 * int(half / _DOT_MM + 1), _DOT_MM) for half in (half_height_mm, half_depth_mm))
    inside = (up[:, None] / half_height_mm).hypot(out / half_depth_mm) < 1
    return tube_along(line, "L", axis, _DOT_MM).points(up, out)[:, inside].reshape(-1, 3).numpy()


def _with(scan, dots, hu):
    values, spacing = sitk.GetArrayFromImage(scan.ct).astype(np.float32), np.array(scan.ct.GetSpacing()[::-1])
    share = np.zeros_like(values)
    voxels = world_to_index(scan.ct, dots[is_inside(scan.ct, dots)]).round().astype(int)
    np.add.at(share, tuple(voxels.T), _DOT_MM**3 / spacing.prod())
    share = ndimage.gaussian_filter(share.clip(max=1) * (sitk.GetArrayFromImage(scan.truth) == 0), _BLUR_MM / spacing)
    # The scan's noise stays, or a tube would be more even than a real one.
    values += share * (hu - ndimage.uniform_filter(values, (1, 3, 3)))
    if hu == STEEL_HU:
        for level in np.flatnonzero(share.max(axis=(1, 2)) > 0.01):
            values[level] += _streaks(share[level], spacing[1])
    return like(values.clip(-1024, TOP_HU).round().astype(np.int16), scan.ct)


def _streaks(share, pixel_mm):
    """Beam hardening: a ray through more steel is dimmed less for each millimetre."""
    count, steel, streaks = 2 * max(share.shape), share > 0.001, np.zeros_like(share)
    rows, columns = (np.arange(size) - size / 2 for size in share.shape)
    frequencies, angles = np.fft.rfftfreq(count), np.linspace(0, np.pi, 240, endpoint=False)
    for angle in angles:
        rays = (rows[:, None] * np.sin(angle) + columns * np.cos(angle) + count / 2).astype(int)
        dimming = _STEEL_PER_MM * pixel_mm * np.bincount(rays[steel], share[steel], count)
        lost = np.fft.rfft(_HARDENING * dimming**2 / (1 + dimming))
        streaks += np.fft.irfft(lost * frequencies * np.cos(np.pi * frequencies) ** 2)[rays]
    return -STEEL_HU * streaks * np.pi / len(angles) / (_STEEL_PER_MM * pixel_mm)
