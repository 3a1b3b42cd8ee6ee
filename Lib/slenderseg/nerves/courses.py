"""Where the fibres of a simulated frame run. Points are (x, y) in pixels."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves


@dataclass(frozen=True)
class Course:
    points: np.ndarray
    """About half a pixel apart."""
    calibre: float
    """From 0 for the faintest twig to 1 for a trunk."""


def smooth_noise(random: np.random.Generator, shape: int | tuple[int, ...], sigma: float) -> np.ndarray:
    """With a standard deviation of about one. Broad noise is made small and enlarged."""
    size, step = np.atleast_1d(shape), max(1, int(sigma / 2))
    small = ndimage.gaussian_filter(random.standard_normal(size // step + 2, np.float32), sigma / step, mode="wrap")
    small *= (2 * np.sqrt(np.pi) * sigma / step) ** (len(size) / 2) if sigma > 0.6 else 1 / small.std()
    for axis, count in enumerate(size.tolist()):
        if step > 1:
            place, share = np.divmod(np.arange(count) / step, 1)
            share = share.astype(np.float32).reshape(-1, *[1] * (len(size) - axis - 1))
            small = small.take(place.astype(int), axis) * (1 - share) + small.take(place.astype(int) + 1, axis) * share
    return small[tuple(map(slice, size))]


def wander(random: np.random.Generator, start: np.ndarray, heading: float, length: float, twist: float) -> np.ndarray:
    count = max(4, int(2 * length))
    turns = twist * (0.3 * smooth_noise(random, count, 60) + 0.25 * smooth_noise(random, count, 16))
    angles = heading + turns - turns[0] * (length < 300) + twist * 0.22 * smooth_noise(random, count, 4)
    angles += random.normal(0, 0.0004) * np.arange(count)
    return start + 0.5 * np.cumsum(np.stack([np.cos(angles), np.sin(angles)], axis=1), axis=0)


def grow_plexus(random: np.random.Generator, size: int) -> list[Course]:
    """Trunks that run roughly one way, with branches and links that end where they meet another fibre."""
    flow, twist, spread = random.uniform(0, 2 * np.pi), random.uniform(0.35, 1.4), random.choice((0.12, 0.3, 0.9))
    courses: list[Course] = []

    def add(points: np.ndarray, calibre: float, crosses: bool) -> None:
        inside = np.flatnonzero((np.abs(points - size / 2) < size / 2 + 10).all(axis=1))
        points = points[inside[0] : inside[-1] + 1] if len(inside) else points[:0]
        if courses and len(points) > 40:
            others = np.concatenate([course.points[::2] for course in courses])
            distances, nearest = cKDTree(others).query(points, distance_upper_bound=6)
            met = 30 + np.flatnonzero(distances[30:] < 2.5)
            if len(met) and not crosses:
                points = np.vstack([points[: met[0]], np.linspace(points[met[0]], others[nearest[met[0]]], 5)])
            if np.isfinite(distances[: len(points)]).mean() > 0.6:
                return
        if len(points) > 40:
            courses.append(Course(points, calibre))

    for _ in range(random.integers(1, 11)):
        heading = flow + random.normal(0, spread)
        start = random.uniform(0, size, 2) - 1.2 * size * np.array([np.cos(heading), np.sin(heading)])
        add(
            wander(random, start, heading, random.uniform(1.5, 3) * size, twist),
            random.uniform(0.25, 1),
            random.random() < 0.3,
        )
    for _ in range(random.integers(0, 70) if courses else 0):
        parent = courses[random.integers(len(courses))]
        at = random.integers(5, len(parent.points) - 5)
        x, y = parent.points[at + 4] - parent.points[at - 4]
        heading = (
            np.arctan2(y, x) + random.choice((-1, 1)) * random.uniform(0.35, 1.6) + np.pi * (random.random() < 0.3)
        )
        points = wander(random, parent.points[at], heading, random.uniform(30, 260), 1.2 * twist)
        add(points, parent.calibre * random.uniform(0.15, 0.95), random.random() < 0.1)
    for _ in range(random.poisson(1.2)):
        points = wander(
            random, random.uniform(0, size, 2), flow + random.normal(0, 0.6), random.uniform(55, 180), twist
        )
        add(points, random.uniform(0, 0.35), False)
    return courses


def langerhans_cell(random: np.random.Generator, centre: np.ndarray, is_mature: bool) -> list[np.ndarray]:
    """A bright comma, or a body with a few short, crooked dendrites."""
    first = random.uniform(0, 2 * np.pi)
    if not is_mature:
        return [wander(random, centre, first + turn, random.uniform(2, 11), 2.0) for turn in (0, np.pi)]
    headings = first + np.cumsum(random.uniform(0.9, 2.8, random.integers(2, 6)))
    return [curves.smoothed(wander(random, centre, heading, random.uniform(7, 28), 2.0), 1) for heading in headings]
