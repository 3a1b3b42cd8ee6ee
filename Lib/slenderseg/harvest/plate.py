"""The base's cartilages laid flat: a map, true to size, of what lies under each spot."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from slenderseg.cartilage.solid import LARGEST_GAP_MM
from slenderseg.harvest.donor import Donor
from slenderseg.harvest.outline import JOINED, LOWER, UPPER, Cover
from slenderseg.harvest.site import gaps_between
from slenderseg.io.geometry import sample

PIXEL_MM = 0.5
DEPTHS_MM = np.arange(-10.5, 11, 0.75)
_BORDER_MM = 4.0


@dataclass(frozen=True)
class Plate:
    """Maps are indexed (u, v)."""

    donors: tuple[Donor, ...]
    surface_mm: np.ndarray
    normals: np.ndarray
    """They point out of the chest."""
    owners: np.ndarray
    """An index into `donors`."""
    places_mm: np.ndarray
    """How far along its owner each spot lies."""
    thicknesses_mm: np.ndarray
    clear_mm: np.ndarray
    """The thickness that is not calcified."""
    joined: np.ndarray
    gap_mm: float
    """The least gap between two cartilages, clear of their stumps."""

    @property
    def is_right_handed(self) -> bool:
        """Whether u runs to the right and v upwards, for someone who looks at it from outside."""
        corner = self.surface_mm[0, 0]
        return bool(np.cross(self.surface_mm[1, 0] - corner, self.surface_mm[0, 1] - corner) @ self.normals[0, 0] > 0)

    def cover(self, spans_mm: list[tuple[float, float]], thinnest_mm: float, calcified_too: bool = False) -> Cover:
        """What may be used between each donor's (from, to)."""
        start, end = np.moveaxis(np.array(spans_mm)[self.owners], -1, 0)
        allowed = (self.places_mm >= start) & (self.places_mm <= end)
        solid = allowed & ((self.thicknesses_mm if calcified_too else self.clear_mm) >= thinnest_mm)
        flags = solid * np.array([UPPER, LOWER])[self.owners] + JOINED * (self.joined & allowed)
        return Cover(flags.astype(np.uint8), PIXEL_MM)

    def value_at(self, values: np.ndarray, places_mm: np.ndarray, order: int = 0) -> np.ndarray:
        return ndimage.map_coordinates(values, np.moveaxis(places_mm, -1, 0) / PIXEL_MM, order=order, mode="nearest")

    def to_world(self, places_mm: np.ndarray, outward_mm: np.ndarray) -> np.ndarray:
        """Shape (places..., depths, 3)."""
        surface, normals = (
            np.stack([self.value_at(vectors[..., axis], places_mm, 1) for axis in range(3)], axis=-1)
            for vectors in (self.surface_mm, self.normals)
        )
        return surface[..., None, :] + normals[..., None, :] * outward_mm[:, None]


def plate_of(donors: tuple[Donor, ...]) -> Plate:
    surface, normals = _flattening(donors)
    shape = surface.shape[:2]
    thicknesses, clear, places = np.zeros((3, len(donors), *shape))
    for index, donor in enumerate(donors):
        near = _near(donor, surface, normals)
        points = surface[near][:, None] + normals[near][:, None] * DEPTHS_MM[:, None]
        inside = donor.solid.fullness(points) > 0.5
        is_clear = inside.copy()
        is_clear[inside] = sample(donor.ct, points[inside]) <= donor.technique.calcified_above_hu
        thicknesses[index][near], clear[index][near] = (mask.sum(axis=1) * 0.75 for mask in (inside, is_clear))
        # Where the cartilage is, not the fitted surface: a cut is placed by this.
        depths = inside @ DEPTHS_MM / np.maximum(inside.sum(axis=1), 1)
        places[index][near] = donor.place_of(surface[near] + normals[near] * depths[:, None])
    owners = (thicknesses + 1e-3 * (places != 0)).argmax(axis=0)
    joined, gap = _joint(donors, surface)
    places = np.take_along_axis(places, owners[None], 0)[0]
    return Plate(donors, surface, normals, owners, places, thicknesses.sum(axis=0), clear.sum(axis=0), joined, gap)


def _near(donor: Donor, surface: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """The spots that are worth a closer look."""
    points = surface[::4, ::4, None] + normals[::4, ::4, None] * DEPTHS_MM[::2, None]
    near = np.zeros(surface.shape[:2], bool)
    near[::4, ::4] = donor.solid.holds(points).any(axis=-1)
    return ndimage.maximum_filter(near, 9)


def _joint(donors: tuple[Donor, ...], surface: np.ndarray) -> tuple[np.ndarray, float]:
    joined = np.zeros(surface.shape[:2], bool)
    if len(donors) == 1:
        return joined, 0.0
    points, gaps = gaps_between(*donors)
    for donor in donors:
        places, (start, end) = donor.place_of(points), donor.between_stumps_mm
        gaps = np.where((places >= start) & (places <= end), gaps, np.inf)
    joined.flat[cKDTree(surface.reshape(-1, 3)).query(points[gaps <= LARGEST_GAP_MM + 1e-3])[1]] = True
    return ndimage.binary_dilation(joined, iterations=3), float(gaps.min())


def _flattening(donors: tuple[Donor, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A smooth surface through the cartilages, and its normals, on a grid whose steps along it are `PIXEL_MM`."""
    points = np.concatenate([donor.body_mm for donor in donors])
    centre, axes = points.mean(axis=0), _axes(donors, points)
    local = (points - centre) @ axes.T

    def powers(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        u, v = u / 50, v / 50
        return np.stack([u**0, u, v, u * u, u * v, v * v, u**3, u * u * v, u**4], axis=-1)

    terms = powers(local[:, 0], local[:, 1])
    weights = np.linalg.solve(terms.T @ terms / len(terms) + 1e-4 * np.eye(9), terms.T @ local[:, 2] / len(terms))
    low, high = local.min(axis=0) - _BORDER_MM, local.max(axis=0) + _BORDER_MM
    u, v = (np.arange(low[axis], high[axis], PIXEL_MM) for axis in (0, 1))
    # Each axis is stretched by the slope along it where the cartilage is, which unrolls a bent sheet.
    v_of_u = np.polyval(np.polyfit(local[:, 0], local[:, 1], 2), u)
    slopes = (powers(u + 0.5, v_of_u) - powers(u - 0.5, v_of_u)) @ weights, np.gradient(powers(0 * v, v) @ weights, v)
    u, v = np.meshgrid(*(_unrolled(axis, slope) for axis, slope in zip((u, v), slopes, strict=True)), indexing="ij")
    surface = np.stack([u, v, powers(u, v) @ weights], axis=-1)
    normals = np.cross(*np.gradient(surface, axis=(0, 1)))
    return surface @ axes + centre, normals / np.linalg.norm(normals, axis=-1, keepdims=True) @ axes


def _unrolled(axis: np.ndarray, slope: np.ndarray) -> np.ndarray:
    along = np.cumsum(np.hypot(1, slope)) * PIXEL_MM
    return np.interp(np.arange(along[0], along[-1], PIXEL_MM), along, axis)


def _axes(donors: tuple[Donor, ...], points: np.ndarray) -> np.ndarray:
    """Inwards along the cartilages, upwards across them, and outwards. Each is set by the anatomy, not by the side."""
    stations = np.concatenate([donor.line.points_mm[::8] for donor in donors])
    # Taken piece by piece, since over their whole length they bend through more than their width.
    spread = sum(np.cov(points[near].T, bias=True) for near in cKDTree(points).query_ball_point(stations, 22))
    outward = np.linalg.eigh(spread)[1][:, 0]
    outward *= np.sign(outward @ donors[0].frames[1].mean(axis=0) + 1e-9)
    along = sum(donor.line.points_mm[-1] - donor.line.points_mm[0] for donor in donors)
    along = along - outward * (along @ outward)
    along /= np.linalg.norm(along)
    up = np.cross(outward, along) * (-1 if donors[0].name[0] == "L" else 1)
    return np.stack([along, up, outward])
