"""A scan averaged down on the device where the networks run."""

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from slenderseg.io.geometry import averaged, averaging_steps, world_bounds
from slenderseg.networks.tensors import as_tensor
from slenderseg.networks.views import Volume

_SLICES_AT_ONCE = 4
"""Few enough to stay in the cache."""


def volume_of(image: sitk.Image, voxel_mm: float, device: torch.device) -> Volume:
    """What `averaged` gives, for an upright image. Only an oblique one needs ITK."""
    if not np.allclose(image.GetDirection(), np.eye(3).ravel(), atol=1e-6):
        image = averaged(image, voxel_mm)
    values, bounds = sitk.GetArrayViewFromImage(image), world_bounds(image)
    z, y, x = zip(*averaging_steps(values.shape, image.GetSpacing()[::-1], voxel_mm), strict=True)
    slabs = (as_tensor(values[at : at + _SLICES_AT_ONCE], device) for at in range(0, len(values), _SLICES_AT_ONCE))
    planes = torch.cat([_along(_along(slab.float(), 1, *y).mT, 1, *x).mT for slab in slabs])
    return Volume(_along(planes, 0, *z)[None], as_tensor(bounds, device))


def coarser(volume: Volume, voxel_mm: float) -> Volume:
    values = volume.values[0]
    spacing = np.divide((volume.box_mm[1] - volume.box_mm[0]).tolist()[::-1], values.shape)
    for axis, step in enumerate(zip(*averaging_steps(values.shape, spacing, voxel_mm), strict=True)):
        values = _along(values, axis, *step)
    return Volume(values[None], volume.box_mm)


def _along(values: Tensor, axis: int, factor: int, count: int) -> Tensor:
    """Means of `factor` voxels, interpolated to `count` over the same extent."""
    before = values.shape[axis]
    if count == before:
        return values
    values, bins = values.contiguous(), before // factor
    if factor > 1:
        # Faster on a CPU than `mean` over so short an axis.
        first, *rest = values.narrow(axis, 0, bins * factor).unflatten(axis, (bins, factor)).unbind(axis + 1)
        values = sum(rest, first).div_(factor)
    places = ((torch.arange(count, device=values.device) + 0.5) * (before / count / factor) - 0.5).clamp_(0, bins - 1)
    low, high = (values.index_select(axis, edge.long()) for edge in (places.floor(), places.ceil()))
    return low.lerp_(high, places.frac().view(-1, *[1] * (values.ndim - axis - 1)))
