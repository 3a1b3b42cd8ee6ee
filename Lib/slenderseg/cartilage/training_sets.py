"""Add a corrected case to a folder that `slenderseg train` reads."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import IGNORED, LABELS
from slenderseg.cartilage.findings import Findings
from slenderseg.cartilage.result_files import SEGMENTATION_NAME, segment_of
from slenderseg.cartilage.review import is_reviewed
from slenderseg.errors import InputError
from slenderseg.io.geometry import index_to_world, like, slices_covering, upright
from slenderseg.io.segmentations import Segment, write_segmentation
from slenderseg.io.volumes import write_volume

_UNDECIDED_MM = 8.0


def add_case(folder: Path, ct: sitk.Image, labels: sitk.Image, findings: Findings) -> Path:
    """The case is named by a hash of its voxels, so it names no patient and a second export replaces it."""
    reviewed = [name for name, tags in findings.tags.items() if is_reviewed(tags)]
    if not any(findings.cartilages[name].volume_ml for name in reviewed):
        raise InputError("No cartilage is marked as reviewed, so there is nothing to learn from. Review one first.")
    if missing := findings.perhaps_missed:
        raise InputError(
            f"Not found and not reviewed: {', '.join(missing)}. Draw each, or mark it as absent; "
            "otherwise a model would learn to miss it."
        )
    ct, labels = upright(ct), upright(labels)
    hu = sitk.GetArrayViewFromImage(ct)
    case = folder / f"case-{hashlib.sha256(hu.tobytes()).hexdigest()[:12]}"
    partial = folder / f".partial-{case.name}"
    try:
        partial.mkdir(parents=True, exist_ok=True)
        # A new image carries none of the header fields that the scan came with.
        write_volume(partial / "ct.nrrd", like(hu, ct))
        segments = [segment_of(name, findings.tags[name]) for name in reviewed] + [Segment("ignore", "ignore", IGNORED)]
        write_segmentation(partial / SEGMENTATION_NAME, _only(labels, reviewed), segments)
        case.mkdir(exist_ok=True)
        for path in list(partial.iterdir()):
            path.replace(case / path.name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return case


def _only(labels: sitk.Image, reviewed: list[str]) -> sitk.Image:
    """Unreviewed cartilages and their surroundings count neither for nor against a model."""
    values = sitk.GetArrayFromImage(labels)
    points = index_to_world(labels, np.argwhere(values))
    block = slices_covering(labels, np.stack([points.min(0) - _UNDECIDED_MM, points.max(0) + _UNDECIDED_MM]))
    part = values[block]
    is_truth = np.isin(part, [LABELS[name] for name in reviewed])
    if (unreviewed := (part > 0) & ~is_truth).any():
        mask = like(unreviewed.astype(np.uint8), labels[block[::-1]])
        distances = sitk.SignedMaurerDistanceMap(mask, squaredDistance=False, useImageSpacing=True)
        part[(sitk.GetArrayViewFromImage(distances) < _UNDECIDED_MM) & ~is_truth] = IGNORED
    return like(values, labels)
