"""From the segmenter's looks to tracks that are each one cartilage, named by the whole cage."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import PER_SIDE
from slenderseg.cartilage.measures import CALCIFIED_HU
from slenderseg.cartilage.numbering import Strand, numbered
from slenderseg.io.geometry import world_bounds
from slenderseg.networks.guides import guides_below, guides_for_missing, guides_for_rest, guides_from, likely_in
from slenderseg.networks.looks import Look, foreground_at, numbers_at
from slenderseg.networks.resampling import volume_of
from slenderseg.networks.tensors import as_array
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.tracking import Track, track
from slenderseg.networks.tubes import cage_around
from slenderseg.networks.views import Volume

_CROSSED, _SAME = (0.25, 0.8), 0.6
_SEEN, _ONE_NUMBER = 0.3, 0.8
_WHOLE_VOXELS = 6000


def followed(
    looks: list[Look], landmarks: dict[str, np.ndarray], part: sitk.Image, network: TGDM
) -> tuple[list[Track], dict[str, float]]:
    """The tracks, and how sure each name is. Empty tracks stay, as a vote against the segmenter."""
    likely = likely_in(looks)
    guides = guides_from(likely, landmarks)
    if not guides:
        return [], {}
    cage = cage_around(np.concatenate([guide.line_mm for guide in guides]))
    guides += guides_below(guides, world_bounds(part), cage.voxel_mm)
    guides += guides_for_missing({guide.name for guide in guides}, landmarks, world_bounds(part))
    fine = volume_of(part, cage.voxel_mm * network.preprocessing.fine_voxel_mm, looks[0].box_mm.device)
    tracks = track(guides, fine, cage, network)
    added: list[Track] = []
    for _ in range(2):
        new = track(guides_for_rest(likely, tracks + added, cage.voxel_mm), fine, cage, network)
        added += (new := [one for one in new if not one.is_empty])
        # The guide through two merged neighbours crosses from one to the other, and its track with it.
        kept = [old for old in tracks if not any(_CROSSED[0] < _share_in(one, old) < _CROSSED[1] for one in new)]
        if len(kept) == len(tracks):
            break
        tracks = kept
    credible = [one for one in tracks + added if not one.is_empty and _is_credible(one, looks, fine)]
    named, sureness = _named(_distinct(credible), looks, cage.voxel_mm)
    return named + [one for one in tracks if one.is_empty], sureness


def _distinct(tracks: list[Track]) -> list[Track]:
    distinct: list[Track] = []
    for one in sorted(tracks, key=lambda one: -len(one.points_mm)):
        if not any(_share_in(one, other) > _SAME for other in distinct):
            distinct.append(one)
    return distinct


def _is_credible(one: Track, looks: list[Look], fine: Volume) -> bool:
    """What the segmenter did not see may be a thin cartilage, but not if it is bone or runs across several."""
    points = one.points_mm[::8]
    if foreground_at(looks, points).mean() > _SEEN:
        return True
    hu, _ = fine.scanned_at(points[:, None, None])
    return bool(numbers_at(looks, points).mean(0).max() > _ONE_NUMBER and hu.median() < CALCIFIED_HU)


def _named(tracks: list[Track], looks: list[Look], scale: float) -> tuple[list[Track], dict[str, float]]:
    if not tracks:
        return [], {}
    chances = [as_array(numbers_at(looks, one.points_mm[::8]).mean(0).view(2, PER_SIDE).sum(0)) for one in tracks]
    strands = [
        Strand(one.name[0], one.line_mm, chance, min(1, len(one.points_mm) / _WHOLE_VOXELS) ** 1.5)
        for one, chance in zip(tracks, chances, strict=True)
    ]
    named, sureness = [], dict[str, float]()
    for one, (number, sure) in zip(tracks, numbered(strands, scale), strict=True):
        named.append(replace(one, name=f"{one.name[0]}{number}"))
        sureness.setdefault(named[-1].name, sure)
    return named, sureness


def _share_in(one: Track, other: Track) -> float:
    points = one.points_mm[::8]
    if not other.tube.is_near(points, 8).any():
        return 0.0
    chances, weights = other.at(points)
    return float(((chances[:, 0] > 0.5) & (weights > 0)).float().mean())
