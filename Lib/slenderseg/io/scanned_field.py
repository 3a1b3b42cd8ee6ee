"""Tell what was scanned from the filler around it: outside a round field of view, or left by resampling."""

from functools import cached_property

import numpy as np
import SimpleITK as sitk

from slenderseg.io.geometry import is_within, touches_edge, world_to_index

_Lines = list[tuple[np.ndarray, np.ndarray]]
"""For each axis, the values from one voxel to both edges of the volume."""
_MOST_VALUES_IF_DRAWN = 32
_REAL_AIR_HU, _TISSUE_HU = -1000, -150
_REACH_MM, _REACH_VOXELS = (6.0, 3.0, 3.0), 2
"""How far short of filler the model may stop, along the array's axes."""
_STEPS = np.array([step for step in np.ndindex(5, 5, 5) if 0 in step or 4 in step]) - 2
_DIRECTIONS = _STEPS / np.linalg.norm(_STEPS, axis=1, keepdims=True)


class ScannedField:
    """Of an upright CT."""

    def __init__(self, ct: sitk.Image) -> None:
        values = sitk.GetArrayViewFromImage(ct)
        # Filler is known by its lack of noise, so a drawn volume has none that can be told.
        self._has_noise = len(np.unique(values[::4, ::8, ::8])) > _MOST_VALUES_IF_DRAWN
        first, spare = (_blank_slices(run) if self._has_noise else 0 for run in (values, values[::-1]))
        self.slices = slice(first, len(values) - spare)
        self.whole, self._values, self._start = ct, values[self.slices], np.array([first, 0, 0])
        self._reach = np.maximum(np.divide(_REACH_MM, ct.GetSpacing()[::-1]), _REACH_VOXELS)

    @cached_property
    def ct(self) -> sitk.Image:
        """Without the blank slices at either end. That takes a copy, if there are any."""
        return self.whole if len(self._values) == self.whole.GetDepth() else self.whole[:, :, self.slices]

    def spans(self, points_mm: np.ndarray) -> bool:
        """Whether all lie within its slices, be it in filler."""
        return bool(is_within(self._values.shape, self._indices(points_mm)).all())

    def holds(self, point_mm: np.ndarray) -> bool:
        return self.spans(point_mm) and not self._filler_at(self._indices(point_mm[None]))

    def cuts_off(self, voxels: np.ndarray) -> bool:
        """`voxels` index the whole CT. The field is convex, so only the outermost need be tried."""
        voxels = voxels - self._start
        outermost = voxels[(_DIRECTIONS / self._reach @ voxels.T).argmax(axis=1)]
        return touches_edge(self._values.shape, outermost) or self._has_cut(outermost, self._reach)

    def has_edge_near(self, point_mm: np.ndarray, within_mm: float) -> bool:
        steps = np.diag(np.divide(within_mm, self.whole.GetSpacing()[::-1]))
        return not is_within(self._values.shape, self._indices(point_mm) + np.vstack([steps, -steps])).all()

    def has_filler_near(self, point_mm: np.ndarray, within_mm: float) -> bool:
        reach = self._reach + np.divide(within_mm, self.whole.GetSpacing()[::-1])
        return self._has_cut(self._indices(point_mm), reach)

    def _indices(self, points_mm: np.ndarray) -> np.ndarray:
        return world_to_index(self.whole, points_mm) - self._start

    def _has_cut(self, indices: np.ndarray, reach: np.ndarray) -> bool:
        return any(not _is_beyond_skin(lines, reach) for lines in self._filler_at(indices + reach * _DIRECTIONS))

    def _filler_at(self, indices: np.ndarray) -> list[_Lines]:
        """Filler runs on unchanged to the volume's edge, as air in a lung does not. Other filler may bar one axis."""
        values = self._values
        voxels = k, j, i = indices.round().astype(int).clip(0, np.subtract(values.shape, 1)).T
        edges = np.array([(values[end, j, i], values[k, end, i], values[k, j, end]) for end in (0, -1)])
        is_like_edges = (edges == values[k, j, i]).any(axis=0).sum(axis=0) >= 2
        found = (_lines_from(values, *voxel) for voxel in voxels.T[is_like_edges & self._has_noise].tolist())
        return [lines for lines in found if sum(any((run == run[0]).all() for run in both) for both in lines) >= 2]


def _blank_slices(values: np.ndarray) -> int:
    return next((count for count, one in enumerate(values) if one.min() < one.max()), 0)


def _lines_from(values: np.ndarray, k: int, j: int, i: int) -> _Lines:
    return [(line[at::-1], line[at:]) for line, at in ((values[:, j, i], k), (values[k, :, i], j), (values[k, j], i))]


def _is_beyond_skin(lines: _Lines, reach: np.ndarray) -> bool:
    """Rounding can rid real air of its noise, and cartilage can lie 2 mm under the skin. But skin fades into air."""
    runs = [run[: int(steps) + 2] for both, steps in zip(lines, reach, strict=True) for run in both]
    return runs[0][0] == _REAL_AIR_HU and not any((run[run != run[0]][:1] > _TISSUE_HU).any() for run in runs)
