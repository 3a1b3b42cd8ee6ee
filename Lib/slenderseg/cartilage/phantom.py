"""A procedural chest whose cartilages have known centerlines and sections."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.interpolate import PchipInterpolator
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import LABELS, number_of

# By number: (degrees from straight ahead, z) from the rib inwards, then width and thickness.
_CARTILAGES = {
    1: ([(53, 111), (39, 106), (24, 101)], 16, 12),
    2: ([(35, 81), (23, 78), (11, 75)], 12, 9),
    3: ([(36, 48), (23, 46), (9.5, 45)], 13, 9),
    4: ([(39, 13), (26, 12), (10, 19)], 13, 9),
    5: ([(44, -19), (35, -21), (26, -18), (18, -10), (10, -2)], 14, 9),
    6: ([(51, -56), (39, -61), (28, -49), (19, -33), (9, -17)], 14, 9),
    7: ([(60, -93), (45, -100), (31, -82), (18, -56), (5.5, -30)], 14, 9),
    8: ([(69, -124), (58, -133), (48, -125), (38, -111), (29, -97)], 10, 7),
    9: ([(80, -149), (72, -158), (64, -158), (55, -148)], 8, 6),
    10: ([(92, -169), (85, -177), (77, -180)], 8, 6),
}
_WALL_Z = (-230, -170, -100, -20, 14, 48, 80, 110, 150)
_HALF_WIDTH = (124, 128, 132, 127, 120, 108, 88, 62, 25)
_FRONT = (98, 100, 100, 98, 93, 87, 77, 56, 15)
_BACK = (72, 76, 80, 80, 78, 72, 62, 46, 20)
_VOXEL_MM = 1.5
_EXTENT_MM = ((-210, 150), (-132, 114), (-165, 166))


@dataclass(frozen=True)
class Phantom:
    ct: sitk.Image
    labels: sitk.Image
    lines_mm: dict[str, np.ndarray]
    widths_mm: dict[str, float]
    thicknesses_mm: dict[str, float]


def make_phantom(seed: int = 0) -> Phantom:
    """An adult-sized chest without calcification. The seed varies the cartilages, the fat and the noise."""
    random = np.random.default_rng(seed)
    z, y, x = np.ix_(*(np.arange(low, high, _VOXEL_MM, dtype=np.float32) for low, high in _EXTENT_MM))
    radius, angle = np.hypot(x, y), np.arctan2(x, -y)
    outward = radius - _wall_radius(angle, z)
    hu = _soft_tissue(x, y, z, outward, fat_mm=random.uniform(4, 14))
    labels = np.zeros(hu.shape, np.uint8)
    shell = np.nonzero(np.abs(outward) < 14)
    centres = np.stack([x[0, 0, shell[2]], y[0, shell[1], 0], z[shell[0], 0, 0]], axis=1).astype(float)

    def tube(line: np.ndarray, width: float, thickness: float) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        inside, depth = _in_tube(centres, line, width, thickness)
        return tuple(axis[inside] for axis in shell), depth

    def add_bone(line: np.ndarray, width: float, thickness: float) -> None:
        voxels, depth = tube(line, width, thickness)
        hu[voxels] = np.where(depth > 0.65, 600, 190)

    half_width = np.interp(z, (-62, -34, -22, -2, 45, 75, 101, 118), (3, 4, 12, 17, 14, 15, 25, 20), -1, -1)
    depth = np.maximum(np.abs(x) - half_width, np.abs(outward) - np.interp(z, (-34, -20), (2.5, 5.5)))
    sternum = (depth < 0) & (y < 0)
    hu[sternum] = np.where(depth[sternum] > -2, 480, 140)

    lines, widths, thicknesses = {}, {}, {}
    for name, label in LABELS.items():
        side, number = (1 if name[0] == "L" else -1), number_of(name)
        places, width, thickness = _CARTILAGES[number]
        course = np.array(places, float)
        course[0] += random.uniform(-1.5, 1.5, 2)
        lines[name] = _on_wall(curves.spline_through(course * (2 * side, 1), 1.0) / (2, 1))
        widths[name], thicknesses[name] = np.multiply((width, thickness), random.uniform(0.92, 1.04, 2)).tolist()
        start, height = course[0].tolist()
        rise = np.interp(number, (1, 6, 10), (28, 95, 80))
        rib = [(start, height), (start + 10, height + 0.1 * rise), (115, height + 0.7 * rise), (168, height + rise)]
        add_bone(_on_wall(curves.spline_through(np.multiply(rib, (side, 1)))), width, 0.85 * thickness)
        voxels, _ = tube(lines[name], widths[name], thicknesses[name])
        labels[voxels] = label
    for letter, sign in (("L", 1), ("R", -1)):
        add_bone(_on_wall(np.linspace((sign * 22, 120), (sign * 85, 132), 40)), 14, 14)
        _bridge(labels, tube(_on_wall(np.linspace((sign * 35, -59), (sign * 32, -83), 20)), 12, 6)[0], letter)
    hu[labels > 0] = random.uniform(90, 120)

    hu = ndimage.gaussian_filter(hu, 0.5) + 12 * random.standard_normal(hu.shape, np.float32)
    images = [sitk.GetImageFromArray(array) for array in (np.maximum(hu, -1024).astype(np.int16), labels)]
    for image in images:
        image.SetSpacing([_VOXEL_MM] * 3)
        image.SetOrigin([float(axis.min()) for axis in (x, y, z)])
    return Phantom(images[0], images[1], lines, widths, thicknesses)


def _wall_radius(angle: np.ndarray, z: np.ndarray) -> np.ndarray:
    half_width, front, back = (
        PchipInterpolator(_WALL_Z, sizes)(z).astype(z.dtype) for sizes in (_HALF_WIDTH, _FRONT, _BACK)
    )
    depth = np.where(np.cos(angle) > 0, front, back)
    return (np.abs(np.sin(angle) / half_width) ** 2.4 + np.abs(np.cos(angle) / depth) ** 2.4) ** (-1 / 2.4)


def _on_wall(course: np.ndarray) -> np.ndarray:
    angle, z = np.radians(course[:, 0]), course[:, 1]
    radius = _wall_radius(angle, z)
    return curves.every(np.stack([radius * np.sin(angle), -radius * np.cos(angle), z], axis=1), 0.5)


def _soft_tissue(x: np.ndarray, y: np.ndarray, z: np.ndarray, outward: np.ndarray, fat_mm: float) -> np.ndarray:
    def ellipsoid(centre: tuple[float, ...], radii: tuple[float, ...]) -> np.ndarray:
        across, deep, up = ((axis - at) / size for axis, at, size in zip((x, y, z), centre, radii, strict=True))
        return across**2 + deep**2 + up**2 < 1

    shoulders = np.interp(z, (20, 110, 150), (0, 45, 60)) * np.minimum((x / 90) ** 2, 1) + np.interp(
        z, (90, 150), (0, 25)
    )
    muscle = 14 + shoulders
    hu = np.full(outward.shape, -1000, np.float32)
    hu[outward < muscle + fat_mm] = -100
    hu[outward < muscle] = 45
    inner = outward < -8
    hu[inner] = -90
    diaphragm = -30 - 75 * (((np.abs(x) - 45) / 90) ** 2 + (y / 100) ** 2) - 12 * (x > 0)
    hu[inner & (z > diaphragm) & (np.abs(x) > 16)] = -840
    hu[inner & (z < diaphragm) & ellipsoid((-55, 0, -95), (105, 110, 95))] = 60
    hu[inner & (z < diaphragm) & ellipsoid((65, -15, -100), (45, 50, 50))] = 20
    hu[inner & ellipsoid((25, -32, -12), (64, 50, 52))] = 42
    hu[inner & ellipsoid((0, -5, 55), (22, 26, 70))] = 42
    hu[(np.hypot(x, y - 0.62 * np.interp(z, _WALL_Z, _BACK) - 8) < 18) & (z % 24 > 5)] = 220
    return hu


def _in_tube(centres: np.ndarray, line: np.ndarray, width: float, thickness: float) -> tuple[np.ndarray, np.ndarray]:
    """Which centres lie in a flat-ended elliptical tube, and how far from its axis as a share of its radius."""
    near = np.flatnonzero((centres[:, 2] > line[:, 2].min() - width) & (centres[:, 2] < line[:, 2].max() + width))
    near = near[centres[near, 0] * np.sign(line[0, 0]) > -width]
    distance, station = cKDTree(line).query(centres[near], distance_upper_bound=max(width, thickness) / 2 + 1)
    near, station = near[np.isfinite(distance)], station[np.isfinite(distance)]
    along, through, across = (
        np.sum((centres[near] - line[station]) * axis[station], axis=1)
        for axis in curves.frames(line, line * (1, 1, 0))
    )
    depth = np.hypot(2 * through / thickness, 2 * across / width)
    inside = (depth < 1) & ~((station == 0) & (along < 0)) & ~((station == len(line) - 1) & (along > 0))
    return near[inside], depth[inside]


def _bridge(labels: np.ndarray, voxels: tuple[np.ndarray, ...], side: str) -> None:
    """Join 6 and 7, giving the upper half of the bridge to 6."""
    free = tuple(axis[labels[voxels] == 0] for axis in voxels)
    labels[free] = np.where(free[0] > np.median(free[0]), LABELS[f"{side}6"], LABELS[f"{side}7"])
