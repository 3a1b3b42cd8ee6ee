"""The outline of an ear framework's base, and the search for where it is best covered."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import scipy
from scipy.spatial import Delaunay

UPPER, LOWER, JOINED = 1, 2, 4
"""Flags in a map of cover: which cartilage lies there, and whether the two meet there."""

# A left ear as seen from outside, from the root of the helix over the top and round the lobule.
_CORNERS = [(4, 66), (7, 84), (24, 96), (50, 100), (76, 94), (94, 80), (100, 63), (95, 45), (80, 28), (65, 13)]
_CORNERS += [(50, 3), (32, 0), (15, 5), (6, 18), (3, 42)]
_TRIED_POSES = 14


@dataclass(frozen=True)
class Cover:
    flags: np.ndarray
    """Indexed (u, v), with an empty border."""
    pixel_mm: float

    def at(self, places_mm: np.ndarray) -> np.ndarray:
        u, v = (np.clip(places_mm[..., a] / self.pixel_mm + 0.5, 0, self.flags.shape[a] - 1) for a in (0, 1))
        return self.flags.ravel().take(u.astype(np.int32) * self.flags.shape[1] + v.astype(np.int32))


@cache
def unit_outline() -> np.ndarray:
    """Closed, one wide and one high, about its centre: x runs backwards and y upwards."""
    corners = np.array([*_CORNERS, _CORNERS[0]], float)
    spline = scipy.interpolate.CubicSpline(np.arange(len(corners)), corners, bc_type="periodic")
    points = spline(np.linspace(0, len(_CORNERS), 121))
    return (points - points.min(axis=0)) / np.ptp(points, axis=0) - 0.5


@cache
def unit_samples(count: int) -> np.ndarray:
    """Spread evenly inside it. A golden-ratio lattice has no rows that could line up with an edge."""
    steps = np.arange(count)
    points = np.stack([steps * (np.sqrt(5) - 1) / 2 % 1, (steps + 0.5) / count], axis=1) - 0.5
    return points[Delaunay(unit_outline()).find_simplex(points) >= 0]


def laid(unit_points: np.ndarray, height_mm: float, width_mm: float, poses: np.ndarray) -> np.ndarray:
    """Points of the unit outline on the map, shape (poses..., points, 2)."""
    u, v, turn, face = np.moveaxis(poses.astype(np.float32), -1, 0)[..., None]
    x, y = (unit_points * (width_mm, height_mm)).astype(np.float32).T
    cos, sin = np.cos(turn), np.sin(turn)
    return np.stack([u + face * cos * x - sin * y, v + face * sin * x + cos * y], axis=-1)


def uncovered(cover: Cover, height_mm: float, width_mm: float, poses: np.ndarray, count: int = 987) -> np.ndarray:
    """The share of the outline without cartilage. Two cartilages count together only if they meet under it."""
    flags = cover.at(laid(unit_samples(count), height_mm, width_mm, poses))
    upper, lower = (np.count_nonzero(flags & owner, axis=-1) for owner in (UPPER, LOWER))
    return 1 - np.where((flags & JOINED).any(axis=-1), upper + lower, np.maximum(upper, lower)) / flags.shape[-1]


def best_pose(
    cover: Cover, height_mm: float, width_mm: float, hopeless: float = 1.0, first: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """The pose and its uncovered share. `first` wins ties, and a rough share above `hopeless` ends the search."""
    stride = round(4 / cover.pixel_mm)
    near = scipy.ndimage.maximum_filter(cover.flags[::stride, ::stride] > 0, 2 + (width_mm > 28))
    centres = np.argwhere(near) * stride * cover.pixel_mm if near.any() else np.zeros((1, 2))
    turns = np.array(list(product(np.radians(np.arange(0, 360, 18)), (1, -1))))
    poses = np.concatenate(np.broadcast_arrays(centres[:, None], turns), axis=-1)
    rough = uncovered(cover, height_mm, width_mm, poses, count=55)
    # The best turn at each of the best centres, so that the tries are not all alike.
    places = np.argsort(rough.min(axis=1), kind="stable")[:_TRIED_POSES]
    poses = poses[places, rough[places].argmin(axis=1)]
    if first is not None:
        poses = np.vstack([first, poses])
    if rough.min() > hopeless:
        return poses[0], float(rough.min())
    moves = np.array([(*move, 0) for move in product((0, -1, 1), repeat=3)]) * (1, 1, 3 / height_mm, 0)
    for step, count, kept in ((2, 233, 15), (2, 233, 15), (1, 233, 15), (1, 987, 6), (0.5, 987, 4), (0.25, 987, 4)):
        tried = poses[:, None] + step * moves
        shares = uncovered(cover, height_mm, width_mm, tried, count)
        order = np.argsort(shares.min(axis=1), kind="stable")[:kept]
        poses = tried[order, shares[order].argmin(axis=1)]
    return poses[0], float(shares.min())
