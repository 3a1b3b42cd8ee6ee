"""The voxels of a segmenter's sample. They are most of its cost, so where there is a GPU they are made there."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from slenderseg.cartilage.anatomy import PER_SIDE
from slenderseg.networks.views import Volume, centres_along, windowed
from slenderseg.training import appearance
from slenderseg.training.edits import Edit, Voxels, apply_edits
from slenderseg.training.long_scans import Slices, folded_into, without_chest
from slenderseg.training.packs import Pack
from slenderseg.training.warps import grid_from

Sample = dict[str, Tensor]
_OTHER_SIDE = torch.arange(256, dtype=torch.uint8)
_OTHER_SIDE[1 : 2 * PER_SIDE + 1] = _OTHER_SIDE[1 : 2 * PER_SIDE + 1].roll(PER_SIDE)


@dataclass(frozen=True)
class Layers:
    """The volumes of a pack, on a device."""

    hu: Tensor
    calcium_hu: Tensor
    share: Tensor
    labels: Tensor
    organs: Tensor
    box_mm: Tensor
    scan_box_mm: Tensor


@dataclass(frozen=True)
class Draft:
    """All that a sample needs besides its case's layers."""

    box_mm: Tensor
    size: tuple[int, ...]
    windows_hu: tuple[tuple[float, ...], ...]
    lattice_mm: Tensor
    is_mirrored: bool
    slices: Slices
    edits: list[Edit]
    lines: Tensor
    line_counts: Tensor
    random: np.random.Generator | None


def layers_of(pack: Pack, device: torch.device | None = None) -> Layers:
    arrays = pack.hu, pack.calcium_hu, pack.share, pack.labels, pack.organs, pack.box_mm, pack.scan_box_mm
    return Layers(*(torch.from_numpy(array).to(device) for array in arrays))


def rendered(draft: Draft, layers: Layers) -> Sample:
    """On the device of `layers`."""
    random, size, device, is_long = draft.random, draft.size, layers.hu.device, draft.slices.is_long
    points = grid_from(draft.lattice_mm.to(device), size)
    in_scan = draft.slices.hold(centres_along(draft.box_mm, 2, size[2]).to(device)[:, None, None], points[..., 2])

    is_enhanced = random is not None and random.random() < 0.35
    # Channels side by side in memory are read in one go.
    source = torch.empty(*layers.hu.shape, 2 + is_enhanced, device=device).permute(3, 0, 1, 2)
    source[0], source[1] = layers.hu, layers.share
    if random and random.random() < 0.4:
        source[0].sub_(layers.calcium_hu, alpha=min(1.0, random.uniform(0.6, 1.5)))
    if is_enhanced:
        source[2] = layers.organs
    made_up = points[..., 2] < layers.scan_box_mm[0, 2]
    if is_long:
        points = folded_into(points, layers.scan_box_mm)
    hu, share, *organs = Volume(source, layers.box_mm).at(points)
    labels = labels_at(layers, points)
    edits = [replace(edit, course=edit.course.to(device)) for edit in draft.edits]
    apply_edits(edits, Voxels(points, hu, share.div_(255), labels))
    if is_long:
        hu = torch.where(made_up, without_chest(hu, labels > 0), hu)
    share.mul_(in_scan & ~made_up)
    if random:
        if is_enhanced:
            hu = appearance.with_enhanced_organs(random, hu, organs[0] * (1 - share))
        hu = appearance.with_noise(random, appearance.with_other_tissue(random, hu), 30)
        hu = appearance.with_other_slices(random, hu, float(draft.box_mm[1, 2] - draft.box_mm[0, 2]) / size[2])

    labels *= in_scan & ~made_up
    return {
        "image": windowed(hu, in_scan, draft.windows_hu),
        "share": share[None],
        "labels": _OTHER_SIDE.to(device)[labels.int()] if draft.is_mirrored else labels,
        "lines": draft.lines.to(device),
        "line_counts": draft.line_counts.to(device),
        "box_mm": draft.box_mm.to(device),
    }


def labels_at(layers: Layers, points_mm: Tensor) -> Tensor:
    flat, edges = points_mm.new_zeros(points_mm.shape[:-1], dtype=torch.int32), layers.box_mm.T.tolist()
    for axis, count in zip((2, 1, 0), layers.labels.shape, strict=True):
        low, high = edges[axis]
        flat.mul_(count).add_((points_mm[..., axis] - low).mul_(count / (high - low)).clamp_(0, count - 1).int())
    return layers.labels.flatten().index_select(0, flat.flatten()).view_as(flat)
