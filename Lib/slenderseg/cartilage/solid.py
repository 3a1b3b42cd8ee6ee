"""One cartilage's voxels as a smooth solid that rays can be cast through."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree

from slenderseg.cartilage.anatomy import NAMES
from slenderseg.io.geometry import index_to_world, voxel_axes

LARGEST_GAP_MM = 2.0
MIRROR = np.array([-1.0, 1.0, 1.0])
_PAD = 3


@dataclass(frozen=True)
class Solid:
    mask: np.ndarray
    others: np.ndarray
    """The voxels of other cartilages in the same block."""
    start: np.ndarray
    """The block's first voxel in the label map. It is padded, so this can be negative."""
    origin_mm: np.ndarray
    axes_mm: np.ndarray

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.axes_mm, axis=0)

    @cached_property
    def voxels(self) -> np.ndarray:
        return np.argwhere(self.mask)

    @cached_property
    def points_mm(self) -> np.ndarray:
        return self.voxels @ self.axes_mm.T + self.origin_mm

    @cached_property
    def _field(self) -> np.ndarray:
        filled = _without_hollows(self.mask)
        once = ndimage.gaussian_filter(filled.astype(np.float32), 0.8, radius=2)
        # Adding back what a second pass removes flattens the voxel steps without shrinking thin shapes.
        smooth = 2 * once - ndimage.gaussian_filter(once, 0.8, radius=2)
        return np.where(filled, np.maximum(smooth, 0.55), np.minimum(smooth, 0.45))

    def fullness(self, points: np.ndarray) -> np.ndarray:
        """Above 0.5 inside the solid."""
        return self._at(self._field, points, order=1)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Whether each point lies in one of the voxels."""
        return self._at(self.mask, points, order=0)

    def meets_another(self, points: np.ndarray) -> np.ndarray:
        return self._at(self.others, points, order=0)

    def mirrored(self) -> "Solid":
        """Reflected in the plane x = 0, with its voxels in the order that they had."""
        origin = MIRROR * (self.origin_mm + self.axes_mm[:, 2] * (self.mask.shape[2] - 1))
        axes = MIRROR[:, None] * self.axes_mm * (1, 1, -1)
        return Solid(self.mask[..., ::-1], self.others[..., ::-1], self.start, origin, axes)

    def pieces(self) -> list["Solid"]:
        """The parts that gaps over `LARGEST_GAP_MM` separate, largest first."""
        parts, count = ndimage.label(self.mask, np.ones((3, 3, 3)))
        if count == 1:
            return [self]
        group = np.arange(count + 1)
        for first, second in self._near_parts(parts):
            group[group == group[second]] = group[first]
        parts = group[parts]
        sizes = np.bincount(parts[self.mask])
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        boxes = ndimage.find_objects(parts)
        return [self._part(parts, part, boxes[part - 1]) for part in order]

    def _near_parts(self, parts: np.ndarray) -> Iterator[tuple[int, int]]:
        surface = np.argwhere(self.mask & ~ndimage.binary_erosion(self.mask))
        owners = parts[tuple(surface.T)]
        reach = LARGEST_GAP_MM + np.linalg.norm(self.spacing_mm)
        pairs = cKDTree(surface * self.spacing_mm).query_pairs(reach, output_type="ndarray")
        pairs = pairs[owners[pairs[:, 0]] != owners[pairs[:, 1]]]
        between = np.maximum(np.abs(surface[pairs[:, 0]] - surface[pairs[:, 1]]) - 1, 0) * self.spacing_mm
        yield from np.unique(owners[pairs[np.linalg.norm(between, axis=1) <= LARGEST_GAP_MM + 1e-3]], axis=0)

    def _part(self, parts: np.ndarray, part: int, box: tuple[slice, ...]) -> "Solid":
        block = tuple(slice(side.start - _PAD, side.stop + _PAD) for side in box)
        shift = np.array([side.start for side in block])
        origin = self.origin_mm + self.axes_mm @ shift
        return Solid(parts[block] == part, self.others[block], self.start + shift, origin, self.axes_mm)

    def _at(self, values: np.ndarray, points: np.ndarray, order: int) -> np.ndarray:
        indices = np.linalg.inv(self.axes_mm) @ (points.reshape(-1, 3) - self.origin_mm).T
        return ndimage.map_coordinates(values, indices, order=order).reshape(points.shape[:-1])


def _without_hollows(mask: np.ndarray) -> np.ndarray:
    """Fill what any slice encloses: a calcified shell is often labelled without its dark core, and open at the end."""
    filled = mask.copy()
    for axis in range(3):
        in_slice = ndimage.generate_binary_structure(3, 1)
        np.moveaxis(in_slice, axis, 0)[[0, 2]] = False
        spaces, _ = ndimage.label(~mask, in_slice)
        corners = tuple(slice(None) if other == axis else slice(1) for other in range(3))
        filled |= spaces != spaces[corners]
    return filled


def solids_of(labels: sitk.Image) -> dict[str, Solid]:
    """The cartilages that have voxels, by name."""
    values = sitk.GetArrayViewFromImage(labels)
    # Most of a scan is empty, and finding out where is much faster than telling the labels apart.
    shadow = values.any(axis=0)
    filled = [np.flatnonzero(line) for line in (values.any(axis=(1, 2)), shadow.any(axis=1), shadow.any(axis=0))]
    if not len(filled[0]):
        return {}
    occupied, solids = values[tuple(slice(at[0], at[-1] + 1) for at in filled)], {}
    for label, box in enumerate(ndimage.find_objects(occupied, len(NAMES)), start=1):
        if box is None:
            continue
        low, high = np.array([(side.start - _PAD, side.stop + _PAD) for side in box]).T + [at[0] for at in filled]
        block = values[tuple(map(slice, np.maximum(low, 0), high))]
        block = np.pad(block, np.stack([np.maximum(-low, 0), np.maximum(high - values.shape, 0)], axis=1))
        others = (block != label) & (block > 0) & (block <= len(NAMES))
        solids[NAMES[label - 1]] = Solid(block == label, others, low, index_to_world(labels, low), voxel_axes(labels))
    return solids
