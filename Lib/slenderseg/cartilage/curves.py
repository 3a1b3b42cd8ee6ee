"""Polylines of shape (n, 3), in millimetres."""

import numpy as np
import scipy
from scipy import ndimage


def arc_lengths(points: np.ndarray) -> np.ndarray:
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def length(points: np.ndarray) -> float:
    return float(arc_lengths(points)[-1])


def evenly_spaced(points: np.ndarray, count: int) -> np.ndarray:
    return _spread(points, arc_lengths(points), count)


def every(points: np.ndarray, step_mm: float) -> np.ndarray:
    """Points about `step_mm` apart, both ends kept."""
    along = arc_lengths(points)
    return _spread(points, along, max(2, round(float(along[-1]) / step_mm) + 1))


def _spread(points: np.ndarray, along: np.ndarray, count: int) -> np.ndarray:
    stations = np.linspace(0, along[-1], count)
    return np.stack([np.interp(stations, along, axis) for axis in points.T], axis=1)


def spline_through(points: np.ndarray, step_mm: float = 1.0) -> np.ndarray:
    along, distinct = np.unique(arc_lengths(points), return_index=True)
    # Named in full, so that scipy loads it only for callers that need it.
    spline = scipy.interpolate.CubicSpline(along, points[distinct], bc_type="natural")
    return every(spline(np.linspace(0, along[-1], int(4 * along[-1] / step_mm) + 2)), step_mm)


def smoothed(points: np.ndarray, sigma: float) -> np.ndarray:
    """Gaussian smoothing over `sigma` points that keeps the ends and does not cut bends short."""
    pad = int(4 * sigma) + 1
    padded = np.pad(points, ((pad, pad), (0, 0)), mode="reflect", reflect_type="odd")
    once = ndimage.gaussian_filter1d(padded, sigma, axis=0)
    restored = once + ndimage.gaussian_filter1d(padded - once, sigma, axis=0)
    return restored[pad:-pad]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def tangents(points: np.ndarray) -> np.ndarray:
    return unit(np.gradient(points, axis=0))


def frames(points: np.ndarray, outward: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Unit vectors along the line, through the chest wall (nearest to `outward`), and across it."""
    along = tangents(points)
    through = unit(outward - along * np.sum(outward * along, axis=1, keepdims=True))
    return along, through, np.cross(along, through)


def extended(points: np.ndarray, by_mm: int) -> np.ndarray:
    """The line with `by_mm` more points, 1 mm apart, straight on from each end."""
    along, steps = tangents(points), np.arange(1, by_mm + 1)[:, None]
    return np.concatenate([points[0] - steps[::-1] * along[0], points, points[-1] + steps * along[-1]])
