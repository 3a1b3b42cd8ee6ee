"""The centerline of one piece of cartilage, from end face to end face."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves
from slenderseg.cartilage.sections import Sections, bridges_in, sections_along
from slenderseg.cartilage.solid import LARGEST_GAP_MM, MIRROR, Solid

_STEP_MM = 2.0
_STIFFNESS = 150.0
_SHORTEST_MM = 3.0
_THIN_TIP_MM2 = 12.0


@dataclass(frozen=True)
class Centerline:
    """Points about 1 mm apart, from the rib to the sternum or tip, and the section at each."""

    points_mm: np.ndarray
    widths_mm: np.ndarray
    thicknesses_mm: np.ndarray
    bridged: np.ndarray
    measured: np.ndarray
    """False at bridges and gaps, where the sizes are interpolated."""

    @property
    def length_mm(self) -> float:
        return curves.length(self.points_mm)


def centerline_of(solid: Solid, side: str) -> Centerline | None:
    """None when no line stays inside the solid: a wrong length is worse than none."""
    if side == "R":
        # Worked out as a left one, so that a mirrored patient measures exactly the same.
        left = centerline_of(solid.mirrored(), "L")
        return left and replace(left, points_mm=left.points_mm * MIRROR)
    if (axis := _axis_if_stubby(solid)) is not None:
        return _measured_along(solid, axis)
    # Past a long bridge on a sharp bend, a line cuts the corner and leaves the solid. Then it must follow the bulge.
    return _measured_along(solid, _centred(solid, True)) or _measured_along(solid, _centred(solid, False))


def _centred(solid: Solid, passes_bridges: bool) -> np.ndarray:
    line = _rough_path(solid)
    for _ in range(4):
        line = _recentred(solid, curves.every(line, _STEP_MM), passes_bridges)
    return _to_thin_tip(solid, _to_thin_tip(solid, line[::-1])[::-1])


def _measured_along(solid: Solid, line: np.ndarray) -> Centerline | None:
    if curves.length(line) < _SHORTEST_MM:
        return None
    line = curves.every(from_the_rib(line, "L"), 1.0)
    sections = sections_along(solid, line, rays=48, step_mm=0.75)
    if sections.found[1:-1].mean() < 0.7 or _misses_a_part(solid, line, sections):
        return None
    bridged = bridges_in(sections, _clear_of_ends(sections, line), 1.0)
    measured = sections.found & ~bridged if (sections.found & ~bridged).any() else sections.found
    stations = np.arange(len(line))
    widths, thicknesses = (
        np.interp(stations, stations[measured], sizes[measured])
        for sizes in (sections.widths_mm, sections.thicknesses_mm)
    )
    return Centerline(line, widths, thicknesses, bridged, measured)


def rough_line(solid: Solid, side: str) -> np.ndarray:
    """Within a few millimetres of the centerline, in a tenth of the time."""
    line = _axis_if_stubby(solid)
    if line is None:
        line = curves.every(_rough_path(solid), 1.0)
        # The path ends in corners of the end faces.
        trimmed = min(4, (len(line) - 2) // 4)
        line = curves.smoothed(line[trimmed : len(line) - trimmed], 5)
    return from_the_rib(line, side)


def from_the_rib(line: np.ndarray, side: str) -> np.ndarray:
    """The rib's end is the one farther out and farther back."""
    return line if (line[0] - line[-1]) @ (1 if side == "L" else -1, 1, 0) >= 0 else line[::-1]


def points_in_voxels(solid: Solid, line: np.ndarray, step_mm: float) -> np.ndarray:
    """The line, thinned out for export, with any point outside the voxels moved just inside the nearest."""
    points = curves.every(line, step_mm)
    nearest = solid.points_mm[cKDTree(solid.points_mm).query(points)[1]]
    offsets = np.clip((points - nearest) @ np.linalg.inv(solid.axes_mm).T, -0.45, 0.45)
    return nearest + offsets @ solid.axes_mm.T


def _axis_if_stubby(solid: Solid) -> np.ndarray | None:
    """The longest path through a stubby solid, such as cartilage 1, runs from corner to corner."""
    centre = solid.points_mm.mean(axis=0)
    offsets = solid.points_mm - centre
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets) + solid.axes_mm @ solid.axes_mm.T / 12)
    direction = axes[:, 2]
    # A straight bar holds about 0.9 of the volume of the ellipsoid with its spread; a bent or forked one, less.
    is_straight = len(offsets) * solid.spacing_mm.prod() > 0.8 * 4 / 3 * np.pi * np.sqrt(5 * variances).prod()
    if variances[2] > 2.6**2 * variances[1] or not (is_straight or np.ptp(offsets @ direction) <= 45):
        return None
    if solid.fullness(centre) <= 0.5:
        return None
    if variances[2] < 1.25**2 * variances[1]:
        # As wide as it is long: a cartilage runs from side to side, not up and down.
        direction = curves.unit(axes[:, 1:] @ axes[0, 1:] + 0.05 * direction)
    return _to_end_faces(solid, centre + np.outer([-0.1, 0.1], direction))


def _rough_path(solid: Solid) -> np.ndarray:
    """Centres of the layers that lie at equal distances between the solid's two farthest places."""
    blocks = solid.voxels // np.maximum(np.round(_STEP_MM / solid.spacing_mm), 1).astype(int)
    _, first, member = np.unique(np.ravel_multi_index(tuple(blocks.T), solid.mask.shape), True, True)
    sizes = np.bincount(member)
    nodes = np.stack([np.bincount(member, axis) / sizes for axis in solid.points_mm.T], axis=1)
    pairs = cKDTree(blocks[first]).query_pairs(2.3, output_type="ndarray")
    lengths = np.linalg.norm(nodes[pairs[:, 0]] - nodes[pairs[:, 1]], axis=1)
    graph = sparse.csr_matrix((lengths, tuple(pairs.T)), shape=(len(nodes), len(nodes)))

    def from_farthest(distances: np.ndarray) -> np.ndarray:
        return dijkstra(graph, directed=False, indices=np.where(np.isfinite(distances), distances, -1).argmax())

    from_start = from_farthest(from_farthest(sizes))
    from_end = from_farthest(from_start)
    reached = np.isfinite(from_start)
    along = (from_start[reached] - from_end[reached]) / 2
    layers = ((along - along.min()) / max(_STEP_MM, solid.spacing_mm.max())).astype(int)
    weights = np.bincount(layers, sizes[reached])
    sums = np.stack([np.bincount(layers, sizes[reached] * axis) for axis in nodes[reached].T], axis=1)
    path = sums[weights > 0] / weights[weights > 0, None]
    return curves.smoothed(path, 1.5) if len(path) > 1 else path.repeat(2, axis=0)


def _recentred(solid: Solid, line: np.ndarray, passes_bridges: bool) -> np.ndarray:
    sections = sections_along(solid, line, rays=24, step_mm=1.0)
    usable = _clear_of_ends(sections, line)
    trusted = usable & ~bridges_in(sections, usable, _STEP_MM) if passes_bridges else usable
    if trusted.sum() < 4:
        trusted = sections.found
    if trusted.sum() < 4:
        return line
    passing = _fitted(solid, sections, trusted * 1.0)
    outer = usable & ~(np.maximum.accumulate(trusted) & np.maximum.accumulate(trusted[::-1])[::-1])
    if not outer.any():
        return passing
    # Past a bridge near an end the line runs straight on, and on a bend it would leave through the side.
    following = _fitted(solid, sections, np.maximum(trusted, 0.15 * outer))
    is_astray = np.linalg.norm(passing[[0, -1]] - following[[0, -1]], axis=1).max() > 3
    return following if is_astray and curves.length(following) > curves.length(passing) + 1 else passing


def _fitted(solid: Solid, sections: Sections, weights: np.ndarray) -> np.ndarray:
    span = slice(np.flatnonzero(weights)[0], np.flatnonzero(weights)[-1] + 1)
    weights = weights[span] + 1e-6
    third, second = (np.diff(np.eye(len(weights)), order, axis=0) for order in (3, 2))
    # Third differences cost nothing on an even bend, so the line keeps its curve where it passes a bridge.
    system = np.diag(weights) + _STIFFNESS * third.T @ third + 0.5 * second.T @ second
    return _to_end_faces(solid, np.linalg.solve(system, weights[:, None] * sections.centres_mm[span]))


def _clear_of_ends(sections: Sections, line: np.ndarray) -> np.ndarray:
    """A section near an end can leave through a slanted end face, and is then off centre."""
    along = curves.arc_lengths(line)
    step = max(along[-1] / (len(line) - 1), 0.1)
    widths = ndimage.median_filter(sections.widths_mm, int(8 / step) | 1, mode="mirror")
    margin = np.clip(0.5 * ndimage.maximum_filter1d(widths, int(8 / step) | 1), 1.0, 9.0)
    return sections.found & (np.minimum(along, along[-1] - along) > np.minimum(margin, along[-1] / 4))


def _to_end_faces(solid: Solid, line: np.ndarray) -> np.ndarray:
    steps = np.arange(0.0, 60.0, 0.25)
    ends = []
    for end, inner in ((line[0], line[1]), (line[-1], line[-2])):
        ray = end + steps[:, None] * curves.unit(end - inner)
        inside = np.concatenate([[0.0], steps[solid.fullness(ray) > 0.5], [np.inf]])
        reach = inside[np.argmax(np.diff(inside) > LARGEST_GAP_MM + 0.5)]
        ends.append(end + (reach + 0.125) * curves.unit(end - inner))
    return np.vstack([ends[0], line, ends[1]])


def _to_thin_tip(solid: Solid, line: np.ndarray) -> np.ndarray:
    """A straight line leaves a tip that is only a voxel or two across before the tip ends."""
    offsets = solid.points_mm - line[-1]
    ahead = offsets @ curves.unit(line[-1] - line[-2])
    around = offsets[(np.abs(ahead) < 1.5) & (np.linalg.norm(offsets, axis=1) < 8)]
    if len(around) * np.prod(solid.spacing_mm) / 3 > _THIN_TIP_MM2:
        return line
    beyond = offsets[ahead > np.maximum(1.0, 0.7 * np.linalg.norm(offsets, axis=1))]
    distances = np.linalg.norm(beyond, axis=1)
    if not len(beyond) or distances.max() > 15:
        return line
    return np.vstack([line, line[-1] + beyond[distances > distances.max() - 0.5].mean(axis=0)])


def _misses_a_part(solid: Solid, line: np.ndarray, sections: Sections) -> bool:
    """Whether much lies far beside the line, as in a fork, or anything far beyond its ends."""
    distances, stations = cKDTree(line).query(solid.points_mm[:: 1 + len(solid.points_mm) // 2000])
    far = distances > np.median(sections.widths_mm[sections.found]) + 3
    return bool(far.mean() > 0.25 or (far & np.isin(stations, (0, len(line) - 1))).mean() > 0.02)
