"""A segmentation while it is corrected: small enough to keep a copy for every undo step."""

from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import LABELS, NAMES
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.review import REVIEW_TAG, restamped
from slenderseg.io.geometry import index_to_world, like

NO_VOXELS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Annotation:
    voxels: dict[str, np.ndarray]
    """For each of the twenty, sorted indices into the CT's flattened array."""
    tags: dict[str, dict[str, str]]
    lines_mm: dict[str, np.ndarray] = field(default_factory=dict)
    """Lines that a person drew or dragged and has not yet grown."""

    def segmentation(self, ct: sitk.Image) -> Segmentation:
        values = np.zeros(ct.GetSize()[::-1], np.uint8)
        for name, voxels in self.voxels.items():
            values.reshape(-1)[voxels] = LABELS[name]
        return Segmentation(like(values, ct), self.tags)

    def restamped(self, ct: sitk.Image) -> "Annotation":
        voxel_ml = float(np.prod(ct.GetSpacing())) / 1000
        tags = {
            name: restamped(
                self.tags[name], len(voxels) * voxel_ml, points_of(ct, voxels).mean(axis=0) if len(voxels) else None
            )
            for name, voxels in self.voxels.items()
        }
        return replace(self, tags=tags)

    def reshaped_since(self, other: "Annotation") -> list[str]:
        return [name for name in NAMES if not np.array_equal(self.voxels[name], other.voxels[name])]

    def is_same_work_as(self, other: "Annotation") -> bool:
        return (
            not self.reshaped_since(other)
            and all(self.tags[name].get(REVIEW_TAG) == other.tags[name].get(REVIEW_TAG) for name in NAMES)
            and self.lines_mm.keys() == other.lines_mm.keys()
            and all(is_same_line(line, other.lines_mm[name]) for name, line in self.lines_mm.items())
        )


def annotation_of(segmentation: Segmentation) -> Annotation:
    values = sitk.GetArrayViewFromImage(segmentation.labels).reshape(-1)
    marked = np.flatnonzero(values)
    numbers = values[marked]
    return Annotation(
        {name: marked[numbers == label] for name, label in LABELS.items()},
        {name: segmentation.tags.get(name, {}) for name in NAMES},
    )


def indices_of(ct: sitk.Image, voxels: np.ndarray) -> np.ndarray:
    return np.stack(np.unravel_index(voxels, ct.GetSize()[::-1]), axis=1)


def points_of(ct: sitk.Image, voxels: np.ndarray) -> np.ndarray:
    return index_to_world(ct, indices_of(ct, voxels))


def is_same_line(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=0.02)
