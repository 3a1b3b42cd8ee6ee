"""The chest wall unfolded about a vertical axis, so that all cartilages show in one flat picture.

A place in the picture is (across, z): `across` is the angle from straight ahead, as millimetres
on a cylinder of `NOMINAL_RADIUS_MM`, and grows towards the patient's left.
"""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from slenderseg.errors import InputError
from slenderseg.io.geometry import index_to_world, resample_cubic, sample, world_bounds

NOMINAL_RADIUS_MM = 130.0
HALF_WIDTH_MM = 252.0
_NODE_MM = 6.0
_RIDGE_HU = 82


@dataclass(frozen=True)
class ChestWall:
    """The distance from the axis to the middle of the ribs and cartilages, on a grid of (z, across)."""

    axis_xy_mm: np.ndarray
    bottom_z_mm: float
    radii_mm: np.ndarray

    def _nodes(self, across: np.ndarray, z: np.ndarray) -> np.ndarray:
        return np.stack(np.broadcast_arrays(z - self.bottom_z_mm, across + HALF_WIDTH_MM)) / _NODE_MM

    def radius(self, across: np.ndarray, z: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(self.radii_mm, self._nodes(across, z), order=3, mode="nearest")

    def to_world(self, across: np.ndarray, z: np.ndarray, outward_mm: np.ndarray | float = 0.0) -> np.ndarray:
        return _ray_points(self.axis_xy_mm, across, z, self.radius(across, z) + outward_mm)

    def from_world(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The inverse of `to_world`."""
        x, y = (points[:, :2] - self.axis_xy_mm).T
        across = np.arctan2(x, -y) * NOMINAL_RADIUS_MM
        return across, points[:, 2], np.hypot(x, y) - self.radius(across, points[:, 2])

    def through(self, points: np.ndarray, pull: float = 1e-3) -> "ChestWall":
        """The wall, bent to pass through points that are known to lie on it. `pull` holds the rest in place."""
        across, z, outward = self.from_world(points)
        nodes = np.round(self._nodes(across, z)).astype(int)
        flat = np.ravel_multi_index(tuple(nodes), self.radii_mm.shape, mode="clip")
        counts, sums = (
            np.bincount(flat, weights, self.radii_mm.size).reshape(self.radii_mm.shape) for weights in (None, outward)
        )
        bend = _smooth_surface(sums / np.maximum(counts, 1), np.minimum(counts, 1) + pull, stiffness=0.3)
        return replace(self, radii_mm=self.radii_mm + bend)


def unfold(ct: sitk.Image, wall: ChestWall, across: np.ndarray, z: np.ndarray, slab_mm: float = 3.0) -> np.ndarray:
    """Mean HU of a slab about the wall, with a row for each `z` and a column for each `across`."""
    radius = wall.radius(across[None, :], z[:, None])
    layers = np.linspace(-slab_mm / 2, slab_mm / 2, int(slab_mm) + 1)
    points = [_ray_points(wall.axis_xy_mm, across[None, :], z[:, None], radius + layer) for layer in layers]
    return sample(ct, np.stack(points)).mean(axis=0)


def chest_axis(ct: sitk.Image) -> np.ndarray:
    return _trunk_and_lungs(resample_cubic(ct, world_bounds(ct), 3.0))[2]


def fit_chest_wall(ct: sitk.Image) -> ChestWall:
    bounds = world_bounds(ct)
    trunk, lungs, axis = _trunk_and_lungs(resample_cubic(ct, bounds, 3.0))
    across = np.arange(-HALF_WIDTH_MM, HALF_WIDTH_MM + 1, _NODE_MM)
    z = np.arange(bounds[0, 2] + 1, bounds[1, 2], _NODE_MM)
    radii = np.arange(20.0, 230.0)
    points = _ray_points(axis, across[None, :, None], z[:, None, None], radii)
    skin = _outermost(sample(trunk, points, 0) > 0.5, radii)
    lung_edge = _outermost(sample(lungs, points, 0) > 0.5, radii)
    under_skin = radii < skin[..., None] - 5
    ridges = _thin_bright(sample(ct, points)) & under_skin & (radii > lung_edge[..., None])

    # The lung's edge comes first, or the fit climbs onto clavicles and shoulder blades.
    has_lung = lung_edge > 0
    outermost_ridge = _outermost(ridges, radii) - 3
    on_lung = has_lung & ((outermost_ridge < lung_edge) | (outermost_ridge > lung_edge + 14))
    targets = np.where(on_lung, lung_edge + 7, outermost_ridge)
    weights = (targets > 0).astype(float)
    surface = _smooth_surface(targets, weights + 1e-6, stiffness=300)
    for tolerance_mm, stiffness in ((20, 300), (12, 200), (8, 100), (6, 50), (4, 30)):
        # Organs mislead only inwards, so points inside the surface are trusted less.
        error = (targets - surface) / tolerance_mm
        surface = _smooth_surface(targets, weights / (1 + np.where(error < 0, 6, 1) * error**2) + 1e-6, stiffness)
    for reach_mm, stiffness in ((9, 10), (6, 2)):
        near = ridges * np.exp(-(((radii - surface[..., None]) / reach_mm) ** 2))
        mass = near.sum(axis=-1)
        centres = ((near * radii).sum(axis=-1) + 0.01 * surface) / (mass + 0.01)
        surface = _smooth_surface(centres, np.minimum(mass / 4, 1) + 0.01, stiffness)
    return ChestWall(axis, float(z[0]), surface)


def wall_through(points: np.ndarray) -> ChestWall:
    """A wall from known cartilage alone: quick, and only right near the points."""
    low, high = points.min(axis=0), points.max(axis=0)
    axis = axis_behind(points, (low[0] + high[0]) / 2)
    rows, columns = int((high[2] - low[2] + 60) / _NODE_MM) + 1, int(2 * HALF_WIDTH_MM / _NODE_MM) + 1
    flat = ChestWall(axis, low[2] - 30, np.full((rows, columns), axis[1] - low[1]))
    return flat.through(points, pull=1e-6)


def axis_behind(points: np.ndarray, midline_x: float) -> np.ndarray:
    """About the middle of the chest whose cartilages these are."""
    width, depth, _ = np.ptp(points, axis=0)
    return np.array([midline_x, points[:, 1].min() + max(60.0, 0.4 * width, depth + 10)])


def _ray_points(axis: np.ndarray, across: np.ndarray, z: np.ndarray, radius: np.ndarray) -> np.ndarray:
    angle = across / NOMINAL_RADIUS_MM
    return np.stack(np.broadcast_arrays(axis[0] + radius * np.sin(angle), axis[1] - radius * np.cos(angle), z), -1)


def _trunk_and_lungs(coarse: sitk.Image) -> tuple[sitk.Image, sitk.Image, np.ndarray]:
    tissue = coarse > -400
    solid = sitk.BinaryMorphologicalOpening(tissue, [1, 1, 0])
    body = sitk.RelabelComponent(sitk.ConnectedComponent(solid)) == 1
    trunk = sitk.JoinSeries([sitk.BinaryFillhole(body[:, :, k]) for k in range(body.GetDepth())])
    trunk.CopyInformation(coarse)
    air = sitk.BinaryMorphologicalOpening(trunk & sitk.Not(tissue), [1, 1, 1])
    lungs = sitk.RelabelComponent(sitk.ConnectedComponent(air), minimumObjectSize=6000) > 0
    filled = sitk.GetArrayFromImage(trunk)
    if not filled.any():
        raise InputError("The volume shows no body, so its chest wall cannot be unfolded. Choose a chest CT.")
    lower_half = filled[: len(filled) // 2 + 1]
    centre = ndimage.center_of_mass(lower_half if lower_half.any() else filled)
    return trunk, lungs, index_to_world(coarse, np.array(centre))[:2] + (0, 15)


def _thin_bright(profiles: np.ndarray) -> np.ndarray:
    """Where a ray crosses something bright and thin. The enhanced liver and heart are too thick to count."""
    clipped = ndimage.gaussian_filter1d(np.clip(profiles, 0, 250), 1.0, axis=-1)
    prominence = clipped - ndimage.grey_opening(clipped, size=(1, 1, 21))
    return ndimage.binary_opening((clipped > _RIDGE_HU) & (prominence > 25), np.ones((1, 1, 3)))


def _outermost(mask: np.ndarray, radii: np.ndarray) -> np.ndarray:
    return (mask * radii).max(axis=-1)


def _smooth_surface(targets: np.ndarray, weights: np.ndarray, stiffness: float) -> np.ndarray:
    """Weighted least squares with a thin-plate penalty."""

    def differences(count: int, order: int) -> sparse.csr_matrix:
        return sparse.csr_matrix(np.diff(np.eye(count), order, axis=0))

    rows, columns = targets.shape
    bends = [sparse.kron(differences(rows, order), differences(columns, 2 - order)) for order in (0, 1, 1, 2)]
    system = sparse.diags(weights.ravel()) + stiffness * sum(bend.T @ bend for bend in bends)
    return spsolve(system.tocsc(), (weights * targets).ravel()).reshape(targets.shape)
