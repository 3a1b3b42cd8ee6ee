"""Sections of a solid at right angles to a line."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from slenderseg.cartilage import curves
from slenderseg.cartilage.solid import Solid

_REACH_MM = 24.0
_LONGEST_BRIDGE_MM = 45.0
_BULGE_MM = 1.5


@dataclass(frozen=True)
class Sections:
    """One entry for each point of the line."""

    found: np.ndarray
    """False where the point lies outside the solid."""
    centres_mm: np.ndarray
    widths_mm: np.ndarray
    thicknesses_mm: np.ndarray
    touches_another: np.ndarray


def sections_along(solid: Solid, line: np.ndarray, rays: int, step_mm: float) -> Sections:
    angles = np.arange(rays) * 2 * np.pi / rays
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    planes = _steady_planes(line)
    directions = circle @ planes
    radii = _distances_to_surface(solid, line, directions, step_mm)
    outline = radii[..., None] * circle

    following = np.roll(outline, -1, axis=1)
    areas = (radii * np.roll(radii, -1, axis=1) + 1e-9)[..., None]
    centres = ((outline + following) * areas).sum(axis=1) / (3 * areas.sum(axis=1))
    extents = np.ptp(outline @ circle[: rays // 2].T, axis=1)
    # The long axis is found on smoothed extents: voxel steps or a corner would turn it, and swell the thickness.
    longest = ndimage.gaussian_filter(extents, (1.5, rays / 11), mode=("nearest", "wrap")).argmax(axis=1)
    stations = np.arange(len(line))
    beyond = line[:, None] + directions * (radii[..., None] + 0.6 * solid.spacing_mm.min())
    return Sections(
        found=radii.min(axis=1) > 0,
        centres_mm=line + (centres[:, None] @ planes)[:, 0],
        widths_mm=extents[stations, longest],
        thicknesses_mm=extents[stations, (longest + rays // 4) % (rays // 2)],
        touches_another=solid.meets_another(beyond).max(axis=1),
    )


def bridges_in(sections: Sections, usable: np.ndarray, step_mm: float) -> np.ndarray:
    """Where the section bulges, and either meets another cartilage or does so abruptly."""
    bridged = np.zeros(len(usable), bool)
    if usable.sum() < 5:
        return bridged
    sizes = np.stack([sections.widths_mm, sections.thicknesses_mm])[:, usable]
    window = int(_LONGEST_BRIDGE_MM / step_mm) | 1
    padded = np.pad(sizes, ((0, 0), (window, window)), mode="edge")
    bulge = (sizes - ndimage.grey_opening(padded, size=(1, window))[:, window:-window]).max(axis=0)
    rise = ndimage.morphological_gradient(bulge, size=int(2 / step_mm) + 1)
    runs, count = ndimage.label(bulge > _BULGE_MM)
    is_bridge = np.bincount(runs, sections.touches_another[usable] | (rise > 2.5), count + 1) > 0
    bridged[usable] = is_bridge[runs] & (runs > 0)
    return ndimage.binary_dilation(bridged, iterations=max(1, round(2 / step_mm)))


def _steady_planes(line: np.ndarray) -> np.ndarray:
    """Two unit vectors across the line at each point, that turn as little as possible."""
    along = curves.tangents(line)
    first = np.empty_like(along)
    carried = np.eye(3)[np.abs(along[0]).argmin()]
    for index, tangent in enumerate(along):
        carried = carried - tangent * (carried @ tangent)
        first[index] = carried = carried / max(float(np.sqrt(carried @ carried)), 1e-9)
    return np.stack([first, np.cross(along, first)], axis=1)


def _distances_to_surface(solid: Solid, line: np.ndarray, directions: np.ndarray, step_mm: float) -> np.ndarray:
    starts, steps = np.repeat(line, directions.shape[1], axis=0), directions.reshape(-1, 3) * step_mm
    before = np.repeat(solid.fullness(line), directions.shape[1])
    distances = np.zeros(len(starts))
    going = np.flatnonzero(before > 0.5)
    for step in range(1, int(_REACH_MM / step_mm) + 1):
        if not len(going):
            break
        now = solid.fullness(starts[going] + step * steps[going])
        left = now <= 0.5
        distances[going] = (step - left * (0.5 - now) / np.maximum(before[going] - now, 1e-9)) * step_mm
        before[going] = now
        going = going[~left]
    return distances.reshape(directions.shape[:2])
