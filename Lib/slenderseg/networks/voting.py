"""The segmenter's looks and the refiner's tracks, joined into labels at the CT's own voxels."""

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from slenderseg.cartilage.anatomy import FIRST_FREE, LABELS, NAMES, PER_SIDE, number_of
from slenderseg.cartilage.threads import thread_along
from slenderseg.io.geometry import filling, index_to_world, labels_on_grid, like
from slenderseg.networks.looks import Look, foreground_at, numbers_at
from slenderseg.networks.refiner import SECTION
from slenderseg.networks.tensors import as_array, as_tensor
from slenderseg.networks.tracking import Track
from slenderseg.networks.views import from_unit, to_unit

_REFINERS_SAY, _SURE_ALONE, _RULED_OUT = 0.7, 0.6, 0.02
_POINTS_AT_ONCE = 300_000
_PAD = 16
"""A track can leave the segmenter's grid."""


def voted(looks: list[Look], tracks: list[Track], part: sitk.Image) -> sitk.Image:
    """Labels on the grid of `part`. Only voxels near anything like cartilage are worked out."""
    voxels = _candidates(looks[0], tracks, part)
    points = as_tensor(index_to_world(part, voxels), looks[0].box_mm.device)
    values = np.zeros(part.GetSize()[::-1], np.uint8)
    if len(voxels):
        values[tuple(voxels.T)] = as_array(
            torch.cat([_vote(looks, tracks, at) for at in points.split(_POINTS_AT_ONCE)])
        )
    for track in tracks:
        if number_of(track.name) >= FIRST_FREE and not track.is_empty:
            for line in track.unbroken_lines_mm():
                # Only free voxels: a tip that runs into its neighbour must not cut that in two.
                thread = thread_along(part, line)
                values[thread] = np.where(values[thread], values[thread], LABELS[track.name])
    return like(values, part)


def _candidates(look: Look, tracks: list[Track], part: sitk.Image) -> np.ndarray:
    near = F.pad(look.foreground > 0.25, (_PAD,) * 6)
    size = look.box_mm.new_tensor(near.shape[::-1])
    box = from_unit(torch.stack([-size, size]) / (size - 2 * _PAD), look.box_mm)
    for track in tracks:
        places = ((to_unit(track.points_mm, box) + 1) * size / 2).clamp(0 * size, size - 1)
        near[places.long().flip(1).unbind(1)] = True
    grown = ndimage.maximum_filter(as_array(near.byte()), 3)
    is_near = sitk.GetArrayFromImage(labels_on_grid(filling(grown, as_array(box)), part)).view(bool)
    return np.stack(np.unravel_index(np.flatnonzero(is_near), is_near.shape), axis=1)


def _vote(looks: list[Look], tracks: list[Track], points_mm: Tensor) -> Tensor:
    coarse = foreground_at(looks, points_mm)
    claims = coarse.new_zeros(len(NAMES), len(coarse))
    fine, total, reach = coarse.new_zeros(3, len(coarse))
    for track in tracks:
        near = track.tube.is_near(points_mm, SECTION[0] / 2 * track.voxel_mm).nonzero()[:, 0]
        chances, weights = track.at(points_mm[near])
        reach[near] = torch.maximum(reach[near], weights)
        row = claims[LABELS[track.name] - 1]
        row[near] = torch.maximum(row[near], chances[:, 0] * weights.sqrt())
        # A track knows its own cartilage better than it knows the neighbours.
        weights = weights * (1 - 0.8 * chances[:, 1] + 3 * chances[:, 0])
        fine[near] += weights * chances.sum(1)
        total[near] += weights
    is_cartilage = torch.lerp(coarse, fine / total.clamp(min=1e-6), _REFINERS_SAY * reach) > 0.5
    # A thin tip is finer than the segmenter's grid, so there the refiner's word is enough.
    is_cartilage |= claims.view(2, PER_SIDE, -1)[:, FIRST_FREE - 1 :].amax((0, 1)) > _SURE_ALONE
    labels = torch.zeros_like(is_cartilage, dtype=torch.uint8)
    scores = claims[:, is_cartilage].T + (1 - _REFINERS_SAY) * numbers_at(looks, points_mm[is_cartilage])
    labels[is_cartilage] = (scores.argmax(1) + 1).byte()
    # The segmenter can overlook a thin cartilage. Beyond a thick one, the refiner has run on into a rib or the sternum.
    return labels * ((coarse > _RULED_OUT) | ((labels.int() - 1) % PER_SIDE + 1 >= FIRST_FREE))
