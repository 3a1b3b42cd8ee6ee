"""How far to trust each cartilage, from where the model's several opinions part."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import LABELS, number_of
from slenderseg.cartilage.checks import UNSURE_EXTENT, UNSURE_NUMBER
from slenderseg.cartilage.review import CONFIDENCE_TAG, DOUBTS_TAG
from slenderseg.cartilage.solid import solids_of
from slenderseg.networks.looks import Look
from slenderseg.networks.tensors import as_tensor
from slenderseg.networks.tracking import Track

_SURE_CAGE, _SURE_NUMBER, _SURE_EXTENT = 0.9, 0.7, 0.7
_LOSS_PER_MISMATCH, _LOSS_PER_MM = 0.55, 0.018
_SECOND_LINE_MM, _WITH_A_SECOND_LINE = 10.0, 0.6
_IF_UNCONFIRMED = 0.3
_AGREED_IN_A_CHEST = 0.45
_GLIMPSED_ML = 0.03


@dataclass(frozen=True)
class Evidence:
    number: float
    """The segmenter's mean chance for its number."""
    cage: float
    """How sure its number is against the next best numbering of the whole cage."""
    overlap: float
    """The DSC between the result and the look that differs most from it."""
    undecided_mm: float
    """Over what length the refiner cannot tell whether the cartilage is there, at its less certain end."""
    disputed_mm: float
    """How far the refiner's length is from both looks'. A thin end can be long, and yet hardly lower the DSC."""
    has_second_line: bool = False
    """A branch or a separate piece, of which its length takes no account."""
    is_unconfirmed: bool = False
    """The refiner did not follow it, so that nothing is undecided or disputed says nothing."""

    @property
    def extent(self) -> float:
        """The signs add up: a wrong length often shows a little in each, and clearly in none."""
        loss = _LOSS_PER_MISMATCH * (1 - self.overlap) + _LOSS_PER_MM * (self.undecided_mm + self.disputed_mm)
        ceiling = _IF_UNCONFIRMED if self.is_unconfirmed else _WITH_A_SECOND_LINE if self.has_second_line else 1
        return max(0.0, min(self.overlap, 1 - loss, ceiling))

    def tags(self) -> dict[str, str]:
        is_unsure = self.cage < _SURE_CAGE or self.number < _SURE_NUMBER
        doubts = [UNSURE_NUMBER] * is_unsure + [UNSURE_EXTENT] * (self.extent < _SURE_EXTENT)
        return {DOUBTS_TAG: "; ".join(doubts), CONFIDENCE_TAG: f"{min(self.number, self.cage, self.extent):.2f}"}


def shows_a_chest(evidence: dict[str, Evidence]) -> bool:
    """The networks find something in any body part, but away from a chest they agree on little of it."""
    return agreed_on(evidence) >= max(2, _AGREED_IN_A_CHEST * len(evidence))


def agreed_on(evidence: dict[str, Evidence]) -> int:
    return sum(one.number >= 0.8 and one.overlap >= _SURE_EXTENT for one in evidence.values())


def seen_in_each(looks: list[Look]) -> list[str]:
    """If one of these ends with no voxels, it was dropped or given to a neighbour, and may yet be in the scan."""
    return [name for name, label in LABELS.items() if all(look.volumes_ml[label - 1] > _GLIMPSED_ML for look in looks)]


def evidence_for(
    labels: sitk.Image, looks: list[Look], tracks: list[Track], sureness: dict[str, float], unconfirmed: Container[str]
) -> dict[str, Evidence]:
    evidence, voxel_ml = {}, float(np.prod(labels.GetSpacing())) / 1000
    for name, solid in solids_of(labels).items():
        label, volume_ml = LABELS[name] - 1, len(solid.voxels) * voxel_ml
        points = as_tensor(solid.points_mm[:: 1 + len(solid.voxels) // 1500], looks[0].box_mm.device)
        numbers, overlaps = [], []
        for look in looks:
            chances = look.numbers_at(points)
            shared = ((look.foreground_at(points) > 0.5) & (chances.argmax(1) == label)).float().mean() * volume_ml
            numbers.append(float(chances[:, label].mean()))
            overlaps.append(min(1, float(2 * shared / (look.volumes_ml[label] + volume_ml))))
        number, undecided, disputed, has_second = float(np.mean(numbers)), 0.0, 0.0, False
        if own := [track for track in tracks if track.name == name and not track.is_empty]:
            main = max(own, key=lambda track: len(track.points_mm))
            disputed = min(abs(_length_seen_mm(look, main) - main.length_mm) for look in looks)
            undecided, has_second = main.undecided_mm, has_second_line(main, own)
        cage = sureness.get(name, number)
        evidence[name] = Evidence(number, cage, min(overlaps), undecided, disputed, has_second, name in unconfirmed)
    return evidence


def has_second_line(main: Track, namesakes: list[Track]) -> bool:
    """Never in a 1st, which is wide enough for two lines side by side."""
    apart_mm = (one.length_mm * (1 - one.share_in(main)) for one in namesakes if one is not main)
    return number_of(main.name) > 1 and max(apart_mm, default=0) > _SECOND_LINE_MM


def _length_seen_mm(look: Look, track: Track) -> float:
    """Of the part of the track's tube in which this look has that cartilage."""
    grid = track.grid_mm[:, ::2, ::2]
    chances = look.foreground_at(points := grid.flatten(0, 2))
    likely = chances > 0.5
    chances[likely] *= look.numbers_at(points[likely])[:, LABELS[track.name] - 1]
    return track.tube.step_mm * int((chances.view(len(grid), -1).amax(1) > 0.5).sum())
