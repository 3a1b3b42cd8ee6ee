"""From the segmenter's looks to tracks that are each one cartilage, named by the whole cage."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import FIRST_FREE, PER_SIDE
from slenderseg.cartilage.numbering import Strand, numbered
from slenderseg.cartilage.ribs import RibEnd, next_rib_end
from slenderseg.io.scanned_field import ScannedField
from slenderseg.networks.guides import cage_of, guide_at, guides_for_rest, guides_from, likely_in
from slenderseg.networks.looks import Look, foreground_at, numbers_at
from slenderseg.networks.resampling import volume_of
from slenderseg.networks.tensors import as_array
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.tracking import Track, track

_CROSSED, _SAME = (0.25, 0.8), 0.6
_SEEN = 0.3
_WHOLE_VOXELS, _AT_EDGE_VOXELS, _RIB_AT_EDGE_VOXELS = 6000, 6, 3
_SURE_ALONE = 0.8
"""At a rib's end. A weaker find is often just the rib, cut by the scan."""


@dataclass(frozen=True)
class Followed:
    tracks: list[Track] = field(default_factory=list)
    """Faint ones stay, emptied, as a vote against the segmenter."""
    sureness: dict[str, float] = field(default_factory=dict)
    """Of each name that a track has."""
    glimpsed: list[str] = field(default_factory=list)
    """Seen at a rib's end, if too weakly to be drawn, or due because that rib ends in the scan."""


def followed(
    looks: list[Look], landmarks: dict[str, np.ndarray], scanned: ScannedField, part: sitk.Image, network: TGDM
) -> Followed:
    likely = likely_in(looks)
    guides = guides_from(likely, landmarks)
    if not guides:
        return Followed()
    cage = cage_of(guides)
    fine = volume_of(part, cage.voxel_mm * network.preprocessing.fine_voxel_mm, looks[0].box_mm.device)
    tracks = track(guides, fine, cage, network)
    added: list[Track] = []
    for _ in range(2):
        new = track(guides_for_rest(likely, tracks + added, cage.voxel_mm), fine, cage, network)
        added += (new := [one for one in new if not one.is_empty])
        # The guide through two merged neighbours crosses from one to the other, and its track with it.
        kept = [old for old in tracks if not any(_CROSSED[0] < one.share_in(old) < _CROSSED[1] for one in new)]
        if len(kept) == len(tracks):
            break
        tracks = kept
    seen = [one for one in tracks + added if _is_seen(one, looks)]
    named, sureness = _named(_distinct(seen), looks, scanned, cage.voxel_mm)
    glimpsed, in_scan = list[str](), dict[str, RibEnd]()
    edge_mm = _RIB_AT_EDGE_VOXELS * cage.voxel_mm
    for number in range(FIRST_FREE, PER_SIDE):
        ends = dict(_rib_ends_below(number, named, in_scan, scanned.ct, cage.voxel_mm))
        in_scan = {name: end for name, end in ends.items() if not _is_at_edge(end.point_mm, edge_mm, scanned)}
        glimpsed += in_scan
        at_ribs = [guide for name, end in ends.items() if (guide := guide_at(end, name, scanned.ct, cage.voxel_mm))]
        for one in track(at_ribs, fine, cage, network):
            if one.is_empty or any(one.share_in(other) >= _CROSSED[0] for other in named):
                continue
            above = f"{one.name[0]}{number}"
            if one.strength < _SURE_ALONE or above not in sureness:
                glimpsed.append(one.name)
            else:
                named.append(one)
                sureness[one.name] = sureness[above]
    return Followed(named + [one.emptied() for one in tracks + added if one.is_faint], sureness, glimpsed)


def _rib_ends_below(
    number: int, tracks: list[Track], ribs: dict[str, RibEnd], scan: sitk.Image, scale: float
) -> Iterator[tuple[str, RibEnd]]:
    """Where the next one was not found. Few scans show a 9th or 10th, so the segmenter often overlooks them.

    If this one was overlooked too, its end in `ribs` stands in for it.
    """
    for side in "LR":
        above, sought = f"{side}{number}", f"{side}{number + 1}"
        junctions = [one.line_mm[0] for one in tracks if one.name == above]
        if not junctions and above in ribs:
            junctions = [ribs[above].point_mm]
        if junctions and all(one.name != sought for one in tracks):
            hindmost = max(junctions, key=lambda point: point[1])
            if end := next_rib_end(scan, hindmost, side, scale):
                yield sought, end


def _distinct(tracks: list[Track]) -> list[Track]:
    distinct: list[Track] = []
    for one in sorted(tracks, key=lambda one: -len(one.points_mm)):
        if not any(one.share_in(other) > _SAME for other in distinct):
            distinct.append(one)
    return distinct


def _is_seen(one: Track, looks: list[Look]) -> bool:
    """Both networks must be for it: alone, the refiner takes muscle in an empty bed for cartilage."""
    return not one.is_faint and bool(foreground_at(looks, one.points_mm[::8]).mean() > _SEEN)


def _is_cut(one: Track, scanned: ScannedField) -> bool:
    return _is_at_edge(one.line_mm[0], _AT_EDGE_VOXELS * one.voxel_mm, scanned)


def _is_at_edge(point_mm: np.ndarray, within_mm: float, scanned: ScannedField) -> bool:
    return scanned.has_edge_near(point_mm, within_mm) or scanned.has_filler_near(point_mm, 0)


def _named(
    tracks: list[Track], looks: list[Look], scanned: ScannedField, scale: float
) -> tuple[list[Track], dict[str, float]]:
    if not tracks:
        return [], {}
    chances = [as_array(numbers_at(looks, one.points_mm[::8]).mean(0).view(2, PER_SIDE).sum(0)) for one in tracks]
    strands = [
        Strand(
            one.name[0], one.line_mm, chance, min(1, len(one.points_mm) / _WHOLE_VOXELS) ** 1.5, _is_cut(one, scanned)
        )
        for one, chance in zip(tracks, chances, strict=True)
    ]
    named, sureness = [], dict[str, float]()
    for one, (number, sure) in zip(tracks, numbered(strands, scale), strict=True):
        named.append(replace(one, name=f"{one.name[0]}{number}"))
        sureness.setdefault(named[-1].name, sure)
    return named, sureness
