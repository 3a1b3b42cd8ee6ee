"""How far to trust each cartilage, from where the model's several opinions part."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from slenderseg.cartilage.anatomy import FIRST_FREE, LABELS, number_of
from slenderseg.cartilage.checks import UNSURE_EXTENT, UNSURE_NUMBER
from slenderseg.cartilage.review import CONFIDENCE_TAG, DOUBTS_TAG
from slenderseg.cartilage.solid import solids_of
from slenderseg.networks.looks import Look
from slenderseg.networks.tensors import as_tensor
from slenderseg.networks.tracking import Track
from slenderseg.networks.views import from_unit

_SURE_CAGE, _SURE_NUMBER, _SURE_EXTENT = 0.9, 0.7, 0.7
_LOSS_PER_BLURRED_MM = 0.035


@dataclass(frozen=True)
class Evidence:
    number: float
    """The segmenter's mean chance for its number."""
    cage: float
    """How sure its number is against the next best numbering of the whole cage."""
    overlap: float
    """The DSC between the result and the look that differs most from it."""
    tip_blurred_mm: float
    """For one that ends in a free tip, over what length the refiner's chance fades out."""

    @property
    def extent(self) -> float:
        return max(0.0, self.overlap - _LOSS_PER_BLURRED_MM * self.tip_blurred_mm)

    def tags(self) -> dict[str, str]:
        is_unsure = self.cage < _SURE_CAGE or self.number < _SURE_NUMBER
        doubts = [UNSURE_NUMBER] * is_unsure + [UNSURE_EXTENT] * (self.extent < _SURE_EXTENT)
        return {DOUBTS_TAG: "; ".join(doubts), CONFIDENCE_TAG: f"{min(self.number, self.cage, self.extent):.2f}"}


def shows_a_chest(evidence: dict[str, Evidence]) -> bool:
    """The networks find something in any body part, but away from a chest they agree on none of it."""
    return sum(one.number >= 0.8 and one.overlap >= _SURE_EXTENT for one in evidence.values()) >= 2


def evidence_for(
    labels: sitk.Image, looks: list[Look], tracks: list[Track], sureness: dict[str, float]
) -> dict[str, Evidence]:
    evidence, voxel_ml = {}, float(np.prod(labels.GetSpacing())) / 1000
    volumes_ml = [_volumes_ml(look) for look in looks]
    for name, solid in solids_of(labels).items():
        label, volume_ml = LABELS[name] - 1, len(solid.voxels) * voxel_ml
        points = as_tensor(solid.points_mm[:: 1 + len(solid.voxels) // 1500], looks[0].box_mm.device)
        numbers, overlaps = [], []
        for look, own_ml in zip(looks, volumes_ml, strict=True):
            chances = look.numbers_at(points)
            shared = ((look.foreground_at(points) > 0.5) & (chances.argmax(1) == label)).float().mean() * volume_ml
            numbers.append(float(chances[:, label].mean()))
            overlaps.append(min(1, float(2 * shared / (own_ml[label] + volume_ml))))
        number, blurred = float(np.mean(numbers)), 0.0
        own = next((track for track in tracks if track.name == name and not track.is_empty), None)
        if own and number_of(name) >= FIRST_FREE:
            blurred = own.tube.step_mm * (len(own.stations_over(0.2)) - len(own.stations_over(0.8)))
        evidence[name] = Evidence(number, sureness.get(name, number), min(overlaps), blurred)
    return evidence


def _volumes_ml(look: Look) -> Tensor:
    voxels = (look.foreground > 0.5).nonzero()
    points = from_unit((2 * (voxels + 0.5) / voxels.new_tensor(look.foreground.shape) - 1).flip(1), look.box_mm)
    counts = torch.bincount(look.numbers_at(points).argmax(1), minlength=len(LABELS))
    return counts * (look.box_mm[1] - look.box_mm[0]).prod() / look.foreground.numel() / 1000
