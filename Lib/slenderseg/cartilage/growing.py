"""Grow labels from traced lines, with a random walker inside an elliptical tube around each."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import CALCIFIED_HU, FIRST_FREE, IGNORED, LABELS, number_of
from slenderseg.cartilage.solid import solids_of
from slenderseg.cartilage.threads import thread_along
from slenderseg.cartilage.tracing import Stroke, outward_from, traced_lines
from slenderseg.errors import InputError
from slenderseg.io.geometry import index_to_world, is_inside, like, resample_cubic, world_to_index

# Half the depth and half the height of the tube, by cartilage number.
_TUBE_MM = {1: (13.0, 14.0), **dict.fromkeys(range(2, 8), (9.5, 12.0)), 8: (7.0, 10.0), 9: (6.0, 8.0), 10: (6.0, 8.0)}
_BRIDGE_TUBE_MM = (7.0, 9.0)
_IGNORED_TUBE_MM = (8.0, 8.0)
_TIP_MM = 30.0
_LOWEST_HU = 60


def grow_labels(ct: sitk.Image, strokes: list[Stroke], axis_xy_mm: np.ndarray) -> sitk.Image:
    """Labels on the CT's grid. `axis_xy_mm` is the chest's vertical axis, which tells depth from height."""
    points = np.concatenate([stroke.points_mm for stroke in strokes])
    if is_inside(ct, points).mean() < 0.5:
        raise InputError("Most of the tracing lies outside the CT. Check that both belong to the same scan.")
    grid = resample_cubic(ct, np.stack([points.min(0) - 24, points.max(0) + 24]), 1.0, outside=np.nan)
    hu, in_scan = _smoothed_hu(grid)
    radius = np.full(hu.shape, np.inf, np.float32)
    labels = np.zeros(hu.shape, np.uint8)
    undecided = np.zeros(hu.shape, bool)
    lines = traced_lines(strokes)
    nearest = np.full(hu.shape, np.inf, np.float32)
    for stroke in strokes:
        voxels, centres, relative_radius = _tube(ct, grid, stroke, axis_xy_mm)
        if not stroke.owners:
            undecided[voxels] = True
            continue
        radius[voxels] = np.minimum(radius[voxels], relative_radius)
        for name in stroke.owners:
            # A thin cartilage claims less of the space between it and a thick neighbour.
            distance = cKDTree(lines[name]).query(centres)[0] / _TUBE_MM[number_of(name)][1]
            closer = distance < nearest[voxels]
            won = tuple(axis[closer] for axis in voxels)
            nearest[won], labels[won] = distance[closer], LABELS[name]

    in_tubes = np.isfinite(radius)
    seeds = (radius < 0.25) | ((radius < 0.6) & (hu > CALCIFIED_HU))
    chance = _random_walk(np.clip(hu, 30, 115), seeds & in_scan, (radius < 0.95) & (hu > 30) & in_scan)
    solid = (chance > 0.3) & ((hu > _LOWEST_HU) | seeds)
    solid |= ndimage.binary_dilation(solid, iterations=3, mask=in_tubes & (hu > 150))
    # A calcified rim often surrounds a core as dark as fat.
    solid |= ndimage.binary_closing(solid, iterations=2) & (radius < 0.55)
    pieces, _ = ndimage.label(solid)
    solid = np.isin(pieces, np.unique(pieces[(radius < 0.25) & solid]))
    share = ndimage.gaussian_filter(solid.astype(np.float32), 0.8)
    share /= np.maximum(ndimage.gaussian_filter(in_scan.astype(np.float32), 0.8), 0.1)

    def on_ct(array: np.ndarray, interpolator: int = sitk.sitkNearestNeighbor) -> np.ndarray:
        return sitk.GetArrayFromImage(sitk.Resample(like(array, grid), ct, sitk.Transform(), interpolator))

    grown = on_ct(labels * in_tubes) * (on_ct(share, sitk.sitkLinear) > 0.5)
    for stroke in strokes:
        if len(stroke.owners) == 1 and number_of(stroke.owners[0]) >= FIRST_FREE:
            grown[thread_along(ct, stroke.points_mm)] = LABELS[stroke.owners[0]]
    _drop_crumbs(grown, ct)
    grown[(on_ct(undecided.astype(np.uint8)) > 0) & (grown == 0)] = IGNORED
    return like(grown, ct)


def _drop_crumbs(grown: np.ndarray, ct: sitk.Image) -> None:
    """A few voxels won from a neighbour's far side would make a whole cartilage count as fragmented."""
    for solid in solids_of(like(grown, ct)).values():
        for piece in solid.pieces():
            if len(piece.voxels) < 0.02 * len(solid.voxels):
                grown[tuple((piece.voxels + piece.start).T)] = 0


def _smoothed_hu(grid: sitk.Image) -> tuple[np.ndarray, np.ndarray]:
    hu = sitk.GetArrayFromImage(grid)
    in_scan = ~np.isnan(hu)
    total = ndimage.gaussian_filter(np.where(in_scan, np.clip(hu, -100, 300), 0), 0.9)
    return total / np.maximum(ndimage.gaussian_filter(in_scan.astype(np.float32), 0.9), 1e-3), in_scan


def _tube(
    ct: sitk.Image, grid: sitk.Image, stroke: Stroke, axis_xy_mm: np.ndarray
) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
    """The voxels in a stroke's tube, their centres, and their distance from the line as a share of the tube's."""
    line = stroke.points_mm
    line = curves.extended(line, 10)
    # An end that leads out of the scan is no end of the cartilage: it gets no taper and no end face.
    cut_off = ~is_inside(ct, line[[0, -1]])
    line = line[0 if cut_off[0] else 10 : None if cut_off[1] else -10]
    taper = np.ones(len(line))
    if len(stroke.owners) == 1:
        number = number_of(stroke.owners[0])
        size = _TUBE_MM[number]
        if number >= FIRST_FREE and not cut_off[1]:
            taper = np.interp(curves.arc_lengths(line[::-1])[::-1], (0, _TIP_MM), (0.6, 1))
    else:
        size = _BRIDGE_TUBE_MM if stroke.owners else _IGNORED_TUBE_MM
    depth, height = np.multiply(size, stroke.reach)

    indices = world_to_index(grid, line)
    low = np.maximum(indices.min(0) - height, 0).astype(int)
    high = np.minimum(indices.max(0) + height + 2, grid.GetSize()[::-1]).astype(int)
    voxels = np.indices(high - low).reshape(3, -1).T + low
    centres = index_to_world(grid, voxels)
    distance, station = cKDTree(line).query(centres, distance_upper_bound=height)
    near = np.isfinite(distance)
    voxels, centres, station = voxels[near], centres[near], station[near]
    along, through, across = (
        np.sum((centres - line[station]) * axis[station], axis=1)
        for axis in curves.frames(line, outward_from(axis_xy_mm, line))
    )
    radius = np.hypot(through / depth, across / height) / taper[station]
    inside = (radius < 1) & ~((station == 0) & (along < 0)) & ~((station == len(line) - 1) & (along > 0))
    return tuple(voxels[inside].T), centres[inside], radius[inside]


def _random_walk(values: np.ndarray, seeds: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The chance that a walk from each voxel meets a seed before it leaves `free`. Steps in value slow it."""
    region = ndimage.binary_dilation(free | seeds)
    node = np.full(values.shape, -1, np.int32)
    node[region] = np.arange(count := int(region.sum()))
    node_values = values[region]
    links = sparse.csr_matrix((count, count))
    for axis in range(3):
        here, there = np.moveaxis(node, axis, 0)[:-1], np.moveaxis(node, axis, 0)[1:]
        both = (here >= 0) & (there >= 0)
        here, there = here[both], there[both]
        weights = np.exp(-(((node_values[here] - node_values[there]) / 8) ** 2)) + 2e-3
        links += sparse.csr_matrix((weights, (here, there)), shape=links.shape)
    links += links.T
    degree = np.asarray(links.sum(axis=1)).ravel()
    unknown, chance = (free & ~seeds)[region], seeds[region].astype(float)
    system = (sparse.diags(degree) - links).tocsr()[unknown][:, unknown]
    chance[unknown] = cg(system, links[unknown] @ chance, M=sparse.diags(1 / degree[unknown]), maxiter=300)[0]
    result = np.zeros(values.shape, np.float32)
    result[region] = chance
    return result
