"""Samples for the locator and the segmenter. Sample `n` depends only on the seed and `n`, so a run can resume."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import PER_SIDE
from slenderseg.networks.devices import has_fast_bfloat16
from slenderseg.networks.locating import box_in
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.views import Volume, box_around, to_unit, windowed, with_margin
from slenderseg.training import appearance
from slenderseg.training.anomalies import Anatomy, anatomy_of, random_anatomy
from slenderseg.training.edits import Voxels, apply_edits
from slenderseg.training.long_scans import folded_into, without_chest
from slenderseg.training.packs import Pack
from slenderseg.training.warps import Warp, random_warp, unwarped

Sample = dict[str, Tensor]
_OTHER_SIDE = torch.arange(256, dtype=torch.uint8)
_OTHER_SIDE[1 : 2 * PER_SIDE + 1] = _OTHER_SIDE[1 : 2 * PER_SIDE + 1].roll(PER_SIDE)


@dataclass(frozen=True)
class Variant:
    """One case as another patient in another scan. With no `random`, it is the case as it is."""

    pack: Pack
    anatomy: Anatomy
    warp: Warp
    box_mm: Tensor
    """Around all its cartilages, whether or not the cut leaves them in."""
    cut_z_mm: tuple[float, float]
    is_long: bool
    """Whether a neck and a belly are made up where the case's slices end."""
    random: np.random.Generator | None

    def is_scanned(self, z: Tensor, case_z: Tensor) -> Tensor:
        bottom, top = (-np.inf, np.inf) if self.is_long else self.pack.scan_box_mm[:, 2].tolist()
        return (case_z >= bottom) & (case_z <= top) & ((z >= self.cut_z_mm[0]) & (z <= self.cut_z_mm[1]))


def sternum_end(pack: Pack) -> np.ndarray:
    """Where the lowest of cartilages 1 to 6 meet it."""
    ends = pack.lines_mm[:, -1].reshape(2, PER_SIDE, 3)[:, :6].mean(axis=0)
    ends = ends[~np.isnan(ends[:, 0])]
    return ends[-1] if len(ends) else pack.cartilage_points_mm.mean(axis=0)


def variant_of(pack: Pack, random: np.random.Generator | None) -> Variant:
    points = torch.from_numpy(pack.cartilage_points_mm)
    centre, sternum_mm = (points.amin(0) + points.amax(0)) / 2, sternum_end(pack)
    warp = random_warp(random, centre, sternum_mm) if random else unwarped(centre)
    box = torch.stack(warp.from_case(points).aminmax(dim=0))
    sternum = float(warp.from_case(torch.from_numpy(sternum_mm))[2])
    cut = _random_cut(random, float(box[0, 2]), sternum, float(box[1, 2])) if random else (-np.inf, np.inf)
    anatomy = random_anatomy(pack, random) if random else anatomy_of(pack)
    return Variant(pack, anatomy, warp, box, cut, bool(random and random.random() < 0.2), random)


def _random_cut(random: np.random.Generator, bottom: float, sternum: float, top: float) -> tuple[float, float]:
    """Where a scan begins and ends, given the heights of the cage and of the sternum's lower end."""
    if random.random() < 0.14:
        # The upper chest alone. Without it, the segmenter miscounts such scans, and they are refused.
        return bottom + (top - bottom) * random.uniform(0.3, 0.65), np.inf
    cut_bottom, cut_top = -np.inf, np.inf
    if random.random() < 0.15:
        cut_bottom = bottom + (top - bottom) * random.uniform(-0.1, 0.35)
    if random.random() < 0.29:
        cut_top = top - (top - sternum) * random.uniform(-0.1 if random.random() < 0.5 else 0.5, 0.9)
    return cut_bottom, cut_top


def locator_sample(variant: Variant, network: TGDM, off_centre_mm: float) -> Sample:
    settings, random, pack = network.preprocessing, variant.random, variant.pack
    size = settings.locator_grid
    shift = random.uniform(-1, 1, 3) * (0.4, 1, 1) * off_centre_mm if random else np.zeros(3)
    field = box_around(variant.box_mm.mean(0) + torch.tensor(shift).float(), settings.locator_field_mm)
    points = variant.warp.grid_in_case(field, (size,) * 3)
    scan = Volume(torch.from_numpy(pack.coarse_hu)[None].float(), torch.from_numpy(pack.scan_box_mm))
    hu, _ = scan.scanned_at(folded_into(points, scan.box_mm) if variant.is_long else points)
    if variant.is_long:
        made_up = (points[..., 2] < scan.box_mm[0, 2]) | (points[..., 2] > scan.box_mm[1, 2])
        hu = torch.where(made_up, without_chest(hu, hu > 90), hu)
    x, y, z = (_centres(field, axis, size) for axis in range(3))
    in_scan = variant.is_scanned(z[:, None, None], points[..., 2])
    if random:
        hu = appearance.with_noise(random, appearance.with_other_tissue(random, hu), 20)
        if random.random() < 0.6:
            hu = appearance.with_table(random, hu)
    voxel = settings.locator_field_mm / size
    x, y, z = (
        (torch.minimum(centres - low, high - centres) / voxel + 0.5).clamp(0, 1)
        for centres, low, high in zip((x, y, z), *variant.box_mm, strict=True)
    )
    inside = z[:, None, None] * y[:, None] * x
    return {"image": windowed(hu, in_scan, settings.locator_windows_hu), "share": inside[None], "field_mm": field}


def segmenter_sample(variant: Variant, network: TGDM, box: Tensor) -> Sample:
    random, pack, size = variant.random, variant.pack, network.architecture.grid
    points = variant.warp.grid_in_case(box, size)
    in_scan = variant.is_scanned(_centres(box, 2, size[2])[:, None, None], points[..., 2])

    is_enhanced = random is not None and random.random() < 0.35
    # Channels side by side in memory are read in one go.
    source = torch.empty(*pack.hu.shape, 2 + is_enhanced).permute(3, 0, 1, 2)
    source[0], source[1] = torch.from_numpy(pack.hu), torch.from_numpy(pack.share)
    if random and random.random() < 0.4:
        source[0].sub_(torch.from_numpy(pack.calcium_hu), alpha=min(1.0, random.uniform(0.6, 1.5)))
    if is_enhanced:
        source[2] = torch.from_numpy(pack.organs)
    made_up = points[..., 2] < float(pack.scan_box_mm[0, 2])
    if variant.is_long:
        points = folded_into(points, torch.from_numpy(pack.scan_box_mm))
    hu, share, *organs = Volume(source, torch.from_numpy(pack.box_mm)).at(points)
    labels = labels_at(pack, points)
    apply_edits(variant.anatomy.edits, Voxels(points, hu, share.div_(255), labels))
    if variant.is_long:
        hu = torch.where(made_up, without_chest(hu, labels > 0), hu)
    share.mul_(in_scan & ~made_up)
    if random:
        if is_enhanced:
            hu = appearance.with_enhanced_organs(random, hu, organs[0] * (1 - share))
        hu = appearance.with_noise(random, appearance.with_other_tissue(random, hu), 30)
        hu = appearance.with_other_slices(random, hu, float(box[1, 2] - box[0, 2]) / size[2])

    labels *= in_scan & ~made_up
    if variant.warp.is_mirrored:
        labels = _OTHER_SIDE[labels.int()]
    lines, line_counts = landmark_targets(variant, box, network)
    image = windowed(hu, in_scan, network.preprocessing.windows_hu)
    return {
        "image": image,
        "share": share[None],
        "labels": labels,
        "lines": lines,
        "line_counts": line_counts,
        "box_mm": box,
    }


def landmark_targets(variant: Variant, box_mm: Tensor, network: TGDM) -> tuple[Tensor, Tensor]:
    """Points along each cartilage, in order and padded, and how many of them the scan shows."""
    counts = network.segmenter.counts.tolist()
    lines, shown = torch.zeros(len(counts), max(counts), 3), torch.zeros(len(counts), dtype=torch.long)
    traced = variant.anatomy.lines_mm
    warped = variant.warp.from_case(torch.from_numpy(traced)).numpy()
    for index in np.flatnonzero(~np.isnan(traced[:, 0, 0])):
        count = counts[index]
        if not variant.anatomy.whole[index]:
            count = int(np.clip(curves.length(traced[index]) / 5, 2, count))
        line = torch.from_numpy(curves.evenly_spaced(warped[index], count)).float()
        line = line[(line[:, 2] >= variant.cut_z_mm[0]) & (line[:, 2] <= variant.cut_z_mm[1])]
        place = (index + PER_SIDE * variant.warp.is_mirrored) % len(counts)
        lines[place, : len(line)], shown[place] = to_unit(line, box_mm), len(line)
    return lines, shown


class Samples(Dataset[Sample]):
    """With a seed, any number of random variants; without, the cases as they are."""

    def __init__(
        self, stage: str, packs: list[Pack], network: TGDM, seed: int | None = None, chances: np.ndarray | None = None
    ) -> None:
        self.stage, self.packs, self.network, self.seed, self.chances = stage, packs, network, seed, chances

    def __len__(self) -> int:
        return len(self.packs)

    def __getitem__(self, index: int) -> Sample:
        return self.sample_of(self.variant(index), index)

    def variant(self, index: int) -> Variant:
        random = None if self.seed is None else np.random.default_rng((self.seed, index, self.stage == "locator"))
        case = random.choice(len(self.packs), p=self.chances) if random else index % len(self.packs)
        return variant_of(self.packs[case], random)

    def sample_of(self, variant: Variant, index: int) -> Sample:
        if self.stage == "locator":
            return locator_sample(variant, self.network, off_centre_mm=110 if index % 2 else 20)
        box = shaken(predicted_box(variant, self.network), variant.random)
        return segmenter_sample(variant, self.network, with_margin(box, self.network.preprocessing.box_margin))


def _centres(box_mm: Tensor, axis: int, count: int) -> Tensor:
    return box_mm[0, axis] + (torch.arange(count) + 0.5) * (box_mm[1, axis] - box_mm[0, axis]) / count


def predicted_box(variant: Variant, network: TGDM) -> Tensor:
    seen = locator_sample(variant, network, off_centre_mm=20)
    with torch.no_grad(), torch.autocast("cpu", enabled=has_fast_bfloat16(torch.device("cpu"))):
        logits = network.locator(seen["image"][None])
    box = box_in(logits[0, 0], seen["field_mm"])
    return variant.box_mm if box is None else box


def shaken(box: Tensor, random: np.random.Generator | None) -> Tensor:
    """The locator errs more on scans that it was not trained on."""
    if random is None:
        return box
    shake = np.clip(random.normal(0, 0.028, (2, 3)), -0.07, 0.07)
    return box + torch.tensor(shake).float() * (box[1] - box[0]).mean()


def labels_at(pack: Pack, points_mm: Tensor) -> Tensor:
    flat = torch.zeros(points_mm.shape[:-1], dtype=torch.int32)
    for axis, count in zip((2, 1, 0), pack.labels.shape, strict=True):
        low, high = pack.box_mm[:, axis].tolist()
        flat.mul_(count).add_((points_mm[..., axis] - low).mul_(count / (high - low)).clamp_(0, count - 1).int())
    return torch.from_numpy(pack.labels).flatten().index_select(0, flat.flatten()).view_as(flat)
