"""What a surgeon measures from: the midline, the sternal notch, the tape around the chest, and the skin."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import ConvexHull

from slenderseg.cartilage import curves
from slenderseg.cartilage.checks import midline_x
from slenderseg.cartilage.measures import Cartilage
from slenderseg.cartilage.organs import body_midline_x
from slenderseg.io.geometry import is_inside, sample, world_bounds

_SKIN_HU = -500
_BONE_HU = 150


@dataclass(frozen=True)
class Midline:
    """It leans as the sternum does, since a patient seldom lies straight."""

    x_mm: float
    slope: float = 0.0
    is_known: bool = True
    """False where it is only a guess, from the body as a whole."""

    def x_at(self, z: float | np.ndarray) -> np.ndarray:
        return np.asarray(self.x_mm + self.slope * z)

    def distance(self, point_mm: np.ndarray) -> float:
        return float(abs(point_mm[0] - self.x_at(point_mm[2])) / np.hypot(1, self.slope))


@dataclass(frozen=True)
class Girth:
    circumference_mm: float
    is_lower_bound: bool
    """The scan does not show the whole way round."""
    tape_mm: np.ndarray


def midline_of(ct: sitk.Image, cartilages: dict[str, Cartilage]) -> Midline:
    pairs = [pair for number in range(1, 8) if len(pair := _medial_ends(cartilages, number)) == 2]
    if not pairs:
        return Midline(midline_x(cartilages, body_midline_x(ct)), is_known=False)
    x, _, z = np.mean(pairs, axis=1).T
    # Medians, so that one cartilage that stops early does not pull it aside.
    slopes = [(x[a] - x[b]) / (z[a] - z[b]) for a, b in np.argwhere(z[:, None] - z > 30)]
    slope = float(np.median(slopes)) if len(slopes) >= 3 else 0.0
    return Midline(float(np.median(x - slope * z)), slope)


def sternal_notch(ct: sitk.Image, cartilages: dict[str, Cartilage], midline: Midline) -> np.ndarray | None:
    """The top of the bone between the 1st cartilages. None without both, or if the scan ends first."""
    ends = _medial_ends(cartilages, 1)
    if len(ends) < 2:
        return None
    _, middle_y, middle_z = np.mean(ends, axis=0)
    z, y, x = np.meshgrid(np.arange(-20, 36, 0.5), np.arange(-16, 14.5, 0.5), [-3, -1.5, 0, 1.5, 3], indexing="ij")
    points = np.stack([midline.x_at(middle_z + z) + x, middle_y + y, middle_z + z], axis=-1)
    hu = ndimage.gaussian_filter(sample(ct, points).mean(axis=-1), 1.0)
    parts, count = ndimage.label(hu > _BONE_HU)
    if not count:
        return None
    manubrium = parts == np.bincount(parts[parts > 0], np.abs(y[..., 0])[parts > 0] < 9).argmax()
    top = np.flatnonzero(manubrium.any(axis=1))[-1]
    notch = points[top, manubrium[top], 2].mean(axis=0)
    is_plausible = middle_z - 10 < notch[2] < middle_z + 32
    return notch if is_plausible and is_inside(ct, notch + (0, 0, 1 + max(ct.GetSpacing()))) else None


def girth_at_xiphoid(ct: sitk.Image, cartilages: dict[str, Cartilage]) -> Girth | None:
    """A tape pulled round the skin where the 7th cartilages meet the sternum, or the 6th if they do not."""
    ends = [_medial_ends(cartilages, number) for number in (6, 7)]
    levels = [float(np.mean(pair, axis=0)[2]) for pair in ends if pair]
    if not levels:
        return None
    z = levels[0] if levels[-1] < levels[0] - 25 else levels[-1]
    low, high = world_bounds(ct)
    x, y = np.meshgrid(*(np.arange(low[axis] + 0.5, high[axis], 1.0) for axis in (0, 1)))
    points = np.stack([x, y, np.full_like(x, z)], axis=-1)
    tissue = ndimage.binary_fill_holes(sample(ct, points) > _SKIN_HU)
    # Opening parts the trunk from the table, from leads and from an arm that only brushes it.
    parts, count = ndimage.label(ndimage.distance_transform_edt(tissue) > 10)
    if not count:
        return None
    trunk = points[ndimage.distance_transform_edt(parts != np.bincount(parts[parts > 0]).argmax()) <= 10]
    hull = ConvexHull(trunk[:, :2])
    tape = trunk[[*hull.vertices, hull.vertices[0]]]
    return Girth(curves.length(tape) + np.pi, _meets_field_edge(ct, curves.every(tape, 2.0)), tape)


def skin_distances(ct: sitk.Image, line: np.ndarray, outward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each point to the nearest skin in front of it, and that direction. NaN where the scan does not show it."""
    sideways, up = np.cross(outward, (0, 0, 1)), np.array([0.0, 0.0, 1.0])
    leans = [(a, b) for a in (-0.6, -0.3, 0, 0.3, 0.6) for b in (-0.4, 0, 0.4)]
    fan = [outward + a * sideways + b * up for a, b in leans]
    directions = curves.unit(np.stack([*fan, np.broadcast_to((0, -1, 0), outward.shape)], axis=1))
    steps = np.arange(0.0, 120.0, 1.0)
    hu = sample(ct, line[:, None, None] + directions[:, :, None] * steps[:, None], np.nan)
    first = np.argmax(~(hu > _SKIN_HU), axis=-1)[..., None]
    after, before = (np.take_along_axis(hu, np.maximum(first - back, 0), -1)[..., 0] for back in (0, 1))
    distances = first[..., 0] - (_SKIN_HU - after) / np.maximum(before - after, 1e-6)
    distances = np.where((first[..., 0] > 0) & np.isfinite(distances), distances, np.inf)
    nearest = np.arange(len(line)), distances.argmin(axis=1)
    return np.where(np.isfinite(distances[nearest]), distances[nearest], np.nan), directions[nearest]


def _medial_ends(cartilages: dict[str, Cartilage], number: int) -> list[np.ndarray]:
    pair = (cartilages[f"{side}{number}"] for side in "LR")
    return [c.centerline_mm[-1] for c in pair if c.centerline_mm is not None and c.status != "fragmented"]


def _meets_field_edge(ct: sitk.Image, tape: np.ndarray) -> bool:
    """A scanner's field is the picture's square, or the circle within it."""
    low, high = world_bounds(ct)[:, :2]
    to_edge = np.minimum(tape[:, :2] - low, high - tape[:, :2]).min(axis=1)
    to_circle = np.abs(np.linalg.norm(tape[:, :2] - (low + high) / 2, axis=1) - (high - low).max() / 2)
    is_square = np.ptp(high - low) < 1
    return bool((to_edge < 1).sum() > 10 or (is_square and (to_circle < 2).sum() > 20))
