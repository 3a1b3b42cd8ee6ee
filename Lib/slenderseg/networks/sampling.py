"""Reading and writing feature maps at points. Points are (x, y, z), with -1 and 1 on the map's outer faces."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

_FEW_POINTS = 1000


def grid_points(size: Sequence[int], device: torch.device | None = None) -> Tensor:
    """Voxel centres of a grid of `size` (x, y, z), as (z, y, x, 3)."""
    axes = [(torch.arange(count, device=device) + 0.5) * 2 / count - 1 for count in size]
    return torch.stack(torch.meshgrid(axes[::-1], indexing="ij")[::-1], dim=-1)


def features_at(features: Tensor, points: Tensor) -> Tensor:
    """(batch, channels, z, y, x) at (batch, ..., 3) gives (batch, ..., channels)."""
    flat, features = points.reshape(len(points), -1, 3), features.float()
    count, parts = flat.shape[1], torch.get_num_threads()
    # On a CPU, grid_sample gives each sample of a batch one thread, so one sample is cut into several.
    if len(flat) == 1 and flat.is_cpu and count > _FEW_POINTS and not features.requires_grad:
        flat, features = F.pad(flat, (0, 0, 0, -count % parts)).reshape(parts, -1, 3), features.expand(parts, *[-1] * 4)
    values = F.grid_sample(features, flat[:, None, None], padding_mode="border", align_corners=False)[:, :, 0, 0].mT
    channels = features.shape[1]
    return values.reshape(len(points), -1, channels)[:, :count].reshape(*points.shape[:-1], channels)


def add_at(features: Tensor, points: Tensor, values: Tensor) -> Tensor:
    """Spread (batch, n, channels) values over the eight voxels around each point, differentiably in the points."""
    batch, channels, depth, height, width = features.shape
    size = points.new_tensor([width, height, depth])
    position = torch.minimum((((points + 1) * size - 1) / 2).clamp(min=0), size - 1)[:, :, None]
    offsets = torch.cartesian_prod(*[torch.arange(2)] * 3).to(points)
    corners = torch.minimum(position.detach().floor(), size - 2) + offsets
    weights = (1 - (position - corners).abs()).prod(-1, keepdim=True)
    x, y, z = corners.long().unbind(-1)
    sample = torch.arange(batch, device=points.device)[:, None, None]
    voxels = ((sample * depth + z) * height + y) * width + x
    rows = features.permute(0, 2, 3, 4, 1).reshape(-1, channels)
    rows = rows.index_add(0, voxels.flatten(), (weights * values[:, :, None]).reshape(-1, channels).to(rows.dtype))
    return rows.reshape(batch, depth, height, width, channels).permute(0, 4, 1, 2, 3)
