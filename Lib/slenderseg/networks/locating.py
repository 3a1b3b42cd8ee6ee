"""From the locator's output to a box."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from slenderseg.networks.tensors import as_array
from slenderseg.networks.views import from_unit, voxel_centres_mm

_FEWEST_VOXELS = 100


def box_in(logits: Tensor, field_mm: Tensor) -> Tensor | None:
    """The box that (z, y, x) logits over `field_mm` describe, to a fraction of a voxel."""
    chances = as_array(logits.float().sigmoid())
    parts, _ = ndimage.label(chances > 0.5)
    sizes = np.bincount(parts.ravel(), minlength=2)[1:]
    if sizes.max() < _FEWEST_VOXELS:
        return None
    kept = chances * ndimage.binary_dilation(parts == sizes.argmax() + 1, iterations=2)
    edges = [_edges(kept.sum(axis=others)) for others in ((0, 1), (0, 2), (1, 2))]
    return from_unit(torch.tensor(edges).T.to(field_mm), field_mm)


def _edges(profile: np.ndarray) -> tuple[float, float]:
    filled = np.minimum(profile / (0.85 * profile.max()), 1)
    peak = int(profile.argmax())
    return float(2 * (peak - filled[:peak].sum()) / len(profile) - 1), float(
        2 * (peak + filled[peak:].sum()) / len(profile) - 1
    )


def lung_centre(hu: Tensor, box_mm: Tensor) -> Tensor:
    """The middle of the air that tissue encloses, or of the scan where there is none."""
    tissue = hu > -400
    enclosed = ~tissue
    for axis in (1, 2):
        before = tissue.cumsum(axis)
        enclosed &= (before > 0) & (before < before.narrow(axis, -1, 1))
    if not enclosed.any():
        return box_mm.mean(0)
    middle = enclosed.nonzero().median(0).values
    return voxel_centres_mm(middle, hu.shape, box_mm)
