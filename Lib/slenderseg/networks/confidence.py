"""How far to trust each cartilage, from where the model's several opinions part."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from slenderseg.cartilage.anatomy import LABELS
from slenderseg.cartilage.checks import UNSURE_EXTENT, UNSURE_NUMBER
from slenderseg.cartilage.review import CONFIDENCE_TAG, DOUBTS_TAG
from slenderseg.cartilage.solid import solids_of
from slenderseg.networks.looks import Look
from slenderseg.networks.tensors import as_tensor
from slenderseg.networks.tracking import Track
from slenderseg.networks.views import from_unit


@dataclass(frozen=True)
class Evidence:
    number: float
    """The segmenter's mean chance for its number."""
    cage: float
    """How sure its number is against the next best numbering of the whole cage."""
    overlap: float
    """The DSC between the result and the look that differs most from it."""
    ends_apart_mm: float
    """How far the looks put its ends from the result's."""
    ends_blurred_mm: float
    """Over what length the refiner's chance fades out at its ends."""
    volume_ml: float

    def tags(self) -> dict[str, str]:
        doubts = [UNSURE_NUMBER] * int(self.number < 0.9) + [UNSURE_EXTENT] * int(self.overlap < 0.7)
        return {DOUBTS_TAG: "; ".join(doubts), CONFIDENCE_TAG: f"{min(self.number, self.overlap):.2f}"}


def evidence_for(
    labels: sitk.Image, looks: list[Look], tracks: list[Track], sureness: dict[str, float]
) -> dict[str, Evidence]:
    evidence, voxel_ml = {}, float(np.prod(labels.GetSpacing())) / 1000
    opinions = [_labelled_points(look) for look in looks]
    for name, solid in solids_of(labels).items():
        label, volume_ml = LABELS[name] - 1, len(solid.voxels) * voxel_ml
        points = as_tensor(solid.points_mm[:: 1 + len(solid.voxels) // 1500], looks[0].box_mm.device)
        numbers, overlaps = [], []
        for look, (_, numbered) in zip(looks, opinions, strict=True):
            chances = look.numbers_at(points)
            shared = ((look.foreground_at(points) > 0.5) & (chances.argmax(1) == label)).float().mean() * volume_ml
            own_ml = (
                (numbered == label).sum() * (look.box_mm[1] - look.box_mm[0]).prod() / look.foreground.numel() / 1000
            )
            numbers.append(float(chances[:, label].mean()))
            overlaps.append(min(1, float(2 * shared / (own_ml + volume_ml))))
        own = [track for track in tracks if track.name == name and not track.is_empty]
        apart = blurred = 0.0
        if own:
            spans = [_span(own[0], at[numbered == label]) for at, numbered in opinions]
            apart = max(float((span - _span(own[0], points)).abs().sum()) for span in spans)
            blurred = own[0].tube.step_mm * (len(own[0].stations_over(0.2)) - len(own[0].stations_over(0.8)))
        evidence[name] = Evidence(
            float(np.mean(numbers)), sureness.get(name, 1.0), min(overlaps), apart, blurred, volume_ml
        )
    return evidence


def _labelled_points(look: Look) -> tuple[Tensor, Tensor]:
    voxels = (look.foreground > 0.5).nonzero()
    points = from_unit((2 * (voxels + 0.5) / voxels.new_tensor(look.foreground.shape) - 1).flip(1), look.box_mm)
    return points, look.numbers_at(points).argmax(1)


def _span(track: Track, points_mm: Tensor) -> Tensor:
    """From where to where along the track the points lie, strays aside."""
    places = track.tube.places_of(points_mm)
    along = places[places[:, 1:].norm(dim=1) < 12 * track.voxel_mm, 0]
    return torch.quantile(along, along.new_tensor([0.002, 0.998])) if len(along) else places.new_zeros(2)
