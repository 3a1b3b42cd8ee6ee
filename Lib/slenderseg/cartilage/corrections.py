"""What an annotator can do. Each gives a new annotation, and clears the review of what it changes."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import LABELS, NAMES, PER_SIDE
from slenderseg.cartilage.annotation import NO_VOXELS, Annotation, indices_of, points_of
from slenderseg.cartilage.centerlines import from_the_rib
from slenderseg.cartilage.checks import MODEL_DOUBTS
from slenderseg.cartilage.growing import grow_labels
from slenderseg.cartilage.review import BRUSHED_TAG, DOUBTS_TAG, IN_PROGRESS, REVIEW_TAG, REVIEWED
from slenderseg.cartilage.solid import solids_of
from slenderseg.cartilage.tracing import Stroke
from slenderseg.errors import InputError
from slenderseg.io.geometry import is_inside, like, slices_covering, world_to_index

_SHORTEST_LINE_MM = 4.0


def swap(annotation: Annotation, name: str, other: str) -> Annotation:
    _check_two(name, other)
    return _moved(annotation, {name: other, other: name})


def renumber(annotation: Annotation, name: str, new_name: str) -> Annotation:
    """If `new_name` has voxels, the two become one."""
    _check_two(name, new_name)
    if not len(annotation.voxels[name]):
        raise InputError(f"{name} has no voxels to renumber. Choose the cartilage that has the wrong number.")
    if not len(annotation.voxels[new_name]):
        return swap(annotation, name, new_name)
    joined = np.union1d(annotation.voxels[name], annotation.voxels[new_name])
    tags = _lasting(annotation.tags[name], annotation.tags[new_name])
    return _with(_with(annotation, new_name, joined, tags), name, NO_VOXELS, {})


def shift(annotation: Annotation, side: str, by: int) -> Annotation:
    """Add `by`, 1 or -1, to every number on one side."""
    names = [f"{side}{number}" for number in range(1, PER_SIDE + 1)]
    last = names[-1 if by > 0 else 0]
    if len(annotation.voxels[last]):
        raise InputError(
            f"{last} would be left without a number. If it is no cartilage, mark it as absent first; "
            "if it is part of another, renumber it."
        )
    return _moved(annotation, {names[(index + by) % PER_SIDE]: name for index, name in enumerate(names)})


def mark_absent(annotation: Annotation, name: str) -> Annotation:
    return _with(annotation, name, NO_VOXELS, {REVIEW_TAG: REVIEWED})


def mark_reviewed(annotation: Annotation, names: list[str], reviewed: bool = True) -> Annotation:
    marked = {name: annotation.tags[name] | {REVIEW_TAG: REVIEWED if reviewed else IN_PROGRESS} for name in names}
    return replace(annotation, tags=annotation.tags | marked)


def regrow(
    annotation: Annotation, ct: sitk.Image, name: str, line_mm: np.ndarray, axis_xy_mm: np.ndarray, scale: float
) -> Annotation:
    """Grow `name` afresh around a line, into voxels that no other cartilage has. `scale` is 1 for an adult."""
    line = _checked(line_mm, ct, name)
    host, share = _host(annotation, ct, name, line)
    if share > 0.5:
        raise InputError(f"The line of {name} runs through {host}, which regrowing leaves alone. Use Split off.")
    block = slices_covering(ct, np.stack([line.min(axis=0) - 30, line.max(axis=0) + 30]))
    part = ct[block[::-1]]
    grown = sitk.GetArrayFromImage(grow_labels(part, [Stroke((name,), line, scale)], axis_xy_mm))
    taken = sitk.GetArrayFromImage(annotation.segmentation(ct).labels[block[::-1]])
    grown[(taken > 0) & (taken != LABELS[name])] = 0
    pieces = [piece for solid in solids_of(like(grown, part)).values() for piece in solid.pieces()]
    kept = [piece.voxels + piece.start for piece in pieces if piece.holds(line).any()]
    if not kept:
        raise InputError(f"Nothing grew around the line of {name}. Move its points onto the cartilage.")
    indices = np.concatenate(kept) + [side.start for side in block]
    return _with(annotation, name, np.sort(np.ravel_multi_index(tuple(indices.T), ct.GetSize()[::-1])), {})


def split_off(annotation: Annotation, ct: sitk.Image, name: str, line_mm: np.ndarray) -> Annotation:
    """Give `name` the part of a merged neighbour that lies along a line."""
    line = _checked(line_mm, ct, name)
    host, share = _host(annotation, ct, name, line)
    if share < 0.15:
        raise InputError(f"The line of {name} runs through no other cartilage. Use Regrow.")
    voxels = np.union1d(annotation.voxels[host], annotation.voxels[name])
    indices, points = indices_of(ct, voxels), points_of(ct, voxels)
    mask = np.zeros(np.ptp(indices, axis=0) + 3, bool)
    places = tuple((indices - indices.min(axis=0) + 1).T)
    mask[places] = True
    depths = ndimage.distance_transform_edt(mask, ct.GetSpacing()[::-1])[places]
    from_line, station = cKDTree(line).query(points)
    line_depths = ndimage.maximum_filter1d(depths[cKDTree(points).query(line)[1]], 5)
    core = np.flatnonzero((depths > 0.6 * np.median(line_depths)) & (from_line > 2.2 * np.median(line_depths)))
    if len(core) < 0.03 * len(voxels):
        raise InputError(f"Nothing of {host} would be left. Renumber {host} to {name} instead.")
    from_core, nearest = cKDTree(points[core]).query(points)
    # Each voxel goes to the nearer surface, not the nearer middle: a thick cartilage keeps its whole width.
    goes = from_line - line_depths[station] < from_core - depths[core][nearest]
    mine = _without_crumbs(ct, voxels, goes | np.isin(voxels, annotation.voxels[name]))
    split = _with(annotation, host, voxels[~mine], _lasting(annotation.tags[host]))
    return _with(split, name, voxels[mine], _lasting(annotation.tags[name]))


def _without_crumbs(ct: sitk.Image, voxels: np.ndarray, mine: np.ndarray) -> np.ndarray:
    """Small pieces that a split leaves on the wrong side change sides."""
    values = np.zeros(ct.GetSize()[::-1], np.uint8)
    values.reshape(-1)[voxels] = 1 + mine
    for solid in solids_of(like(values, ct)).values():
        for piece in solid.pieces():
            if len(piece.voxels) < 0.1 * len(solid.voxels):
                crumb = tuple((piece.voxels + piece.start).T)
                values[crumb] = 3 - values[crumb]
    return values.reshape(-1)[voxels] == 2


def _checked(line_mm: np.ndarray, ct: sitk.Image, name: str) -> np.ndarray:
    if len(line_mm) < 2 or curves.length(line_mm) < _SHORTEST_LINE_MM:
        raise InputError(f"{name} has no line. Press Draw line, and place points along the cartilage.")
    line = from_the_rib(curves.spline_through(line_mm), name[0])
    if is_inside(ct, line).mean() < 0.5:
        raise InputError(f"The line of {name} lies outside the CT. Draw it again.")
    return line


def _host(annotation: Annotation, ct: sitk.Image, name: str, line: np.ndarray) -> tuple[str, float]:
    """The other cartilage that holds most of the line, and its share."""
    under = np.ravel_multi_index(tuple(np.rint(world_to_index(ct, line)).astype(int).T), ct.GetSize()[::-1], "clip")
    shares = {other: float(np.isin(under, annotation.voxels[other]).mean()) for other in NAMES if other != name}
    return max(shares.items(), key=lambda item: item[1])


def _check_two(name: str, other: str) -> None:
    if name == other:
        raise InputError(f"Both are {name}. Choose another number in the list beside the button.")


def _lasting(*sources: dict[str, str]) -> dict[str, str]:
    """What goes with these segments' voxels to another number."""
    doubts = [doubt for doubt in MODEL_DOUBTS if any(doubt in tags.get(DOUBTS_TAG, "") for tags in sources)]
    lasting = {BRUSHED_TAG: max(tags.get(BRUSHED_TAG, "") for tags in sources), DOUBTS_TAG: "; ".join(doubts)}
    return {key: value for key, value in lasting.items() if value}


def _with(annotation: Annotation, name: str, voxels: np.ndarray, tags: dict[str, str]) -> Annotation:
    return Annotation(
        annotation.voxels | {name: voxels},
        annotation.tags | {name: {REVIEW_TAG: IN_PROGRESS} | tags},
        {other: line for other, line in annotation.lines_mm.items() if other != name},
    )


def _moved(annotation: Annotation, sources: dict[str, str]) -> Annotation:
    moved = annotation
    for name, source in sources.items():
        moved = _with(moved, name, annotation.voxels[source], _lasting(annotation.tags[source]))
    lines = {name: annotation.lines_mm[source] for name, source in sources.items() if source in annotation.lines_mm}
    return replace(moved, lines_mm=moved.lines_mm | lines)
