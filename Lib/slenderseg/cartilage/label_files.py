"""Read cartilage labels from a `.seg.nrrd` or a plain label map."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import IGNORED, LABELS, NAMES
from slenderseg.errors import InputError
from slenderseg.io.geometry import index_to_world, is_aligned, is_inside, labels_on_grid, like
from slenderseg.io.segmentations import Segment, segments_in
from slenderseg.io.volumes import read_volume

_NAME = re.compile(r"(?<![A-Z0-9])([LR])[ _-]?0?(10|[1-9])(?![A-Z0-9])", re.IGNORECASE)
_OTHER_SIDE = {"L": re.compile("(?<![a-z])right", re.IGNORECASE), "R": re.compile("(?<![a-z])left", re.IGNORECASE)}


@dataclass(frozen=True)
class Segmentation:
    labels: sitk.Image
    """L1 to R10 are 1 to 20, and `IGNORED` marks what is undecided."""
    tags: dict[str, dict[str, str]] = field(default_factory=dict)
    """By cartilage. A plain label map has none."""
    warnings: tuple[str, ...] = ()


def read_segmentation(path: Path, grid: sitk.Image | None = None, must_align: bool = False) -> Segmentation:
    """The labels on `grid`, or on their own. With `must_align`, they must have been drawn on that grid."""
    image = read_volume(path, is_picture=True)  # Slicer crops to the segments, which may lie in one slice.
    segments = segments_in(image, path)
    found = _from_segments(image, segments, path) if segments else Segmentation(_from_values(image, path))
    if grid is None:
        return found
    values = sitk.GetArrayViewFromImage(found.labels)
    points = index_to_world(found.labels, np.stack(np.unravel_index(np.flatnonzero(values > 0), values.shape), axis=1))
    if len(points) and is_inside(grid, points).mean() < 0.98:
        raise InputError(f"Part of {path} lies outside the scan. Check that both belong to the same CT.")
    if must_align and not is_aligned(found.labels, grid):
        raise InputError(
            f"The voxels of {path} do not line up with the CT's, so it seems to be of another scan. "
            "If it is of this one, run slenderseg measure on it, check the overview, and plan from that result."
        )
    return Segmentation(labels_on_grid(found.labels, grid), found.tags, found.warnings)


def _from_values(image: sitk.Image, path: Path) -> sitk.Image:
    values = sitk.GetArrayViewFromImage(image)
    strange = np.setdiff1d(values[values != 0], [*LABELS.values(), IGNORED])
    if len(strange) or values.ndim > 3:
        holds = f"the value {strange[0]:g}" if len(strange) else "several values a voxel"
        raise InputError(
            f"{path} holds {holds}, so it is no cartilage label map. Use 1-10 for L1-L10 and 11-20 for R1-R10."
        )
    return like(values.astype(np.uint8), image)


def _from_segments(image: sitk.Image, segments: list[Segment], path: Path) -> Segmentation:
    layers = sitk.GetArrayViewFromImage(image).reshape(-1, image.GetNumberOfComponentsPerPixel())
    marked = np.flatnonzero(layers.any(axis=1))
    layers, values = layers[marked], np.zeros(len(marked), np.uint8)
    tags: dict[str, dict[str, str]] = {}
    warnings = []
    for segment in segments:
        voxels, name = layers[:, segment.layer] == segment.value, cartilage_of(segment)
        if segment.name.lower().startswith("ignore"):
            values[voxels & (values == 0)] = IGNORED
        elif name is None:
            warnings.append(f"The segment {segment.name!r} is not named like L7 or R10, and was left out.")
        elif not voxels.any():
            tags.setdefault(name, segment.tags)
        elif not _NAME.search(segment.name) and _OTHER_SIDE[name[0]].search(segment.name):
            raise InputError(
                f"{path} has a segment named {segment.name!r} whose ID is {name}, on the other side. "
                "Rename it like L7 or R10."
            )
        elif (values == LABELS[name]).any():
            raise InputError(f"{path} has two segments for {name}. Merge them, or rename one.")
        else:
            for other in np.intersect1d(values[voxels], list(LABELS.values())):
                warnings.append(f"{name} overlaps {NAMES[other - 1]}. The shared voxels count for {name} alone.")
            values[voxels], tags[name] = LABELS[name], segment.tags
    if not tags:
        raise InputError(f"{path} has no segment named like L7 or R10. Rename its cartilages L1 to R10.")
    labels = np.zeros(image.GetSize()[::-1], np.uint8)
    labels.flat[marked] = values
    return Segmentation(like(labels, image), tags, tuple(warnings))


def cartilage_of(segment: Segment) -> str | None:
    """The name comes first: renaming a segment in Slicer leaves its ID as it was."""
    match = _NAME.search(segment.name) or _NAME.fullmatch(segment.id)
    return f"{match[1].upper()}{match[2]}" if match else None
