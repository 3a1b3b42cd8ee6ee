"""Samples for the locator and the segmenter. Sample `n` depends only on the seed and `n`, so a run can resume."""

import pickle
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
from slenderseg.networks.views import Volume, box_around, centres_along, to_unit, windowed, with_margin
from slenderseg.training import appearance
from slenderseg.training.anatomies import Anatomy, anatomy_of
from slenderseg.training.anomalies import random_anatomy
from slenderseg.training.long_scans import Slices, folded_into, without_chest
from slenderseg.training.packs import Pack
from slenderseg.training.rendering import Draft, Sample, layers_of, rendered
from slenderseg.training.warps import Warp, random_warp, unwarped


@dataclass(frozen=True)
class Variant:
    """One case as another patient in another scan. With no `random`, it is the case as it is."""

    pack: Pack
    anatomy: Anatomy
    warp: Warp
    box_mm: Tensor
    """Around all its cartilages, whether or not the cut leaves them in."""
    slices: Slices
    random: np.random.Generator | None


def sternum_end(pack: Pack) -> np.ndarray:
    """Where the lowest of cartilages 1 to 6 meet it."""
    ends = pack.lines_mm[:, -1].reshape(2, PER_SIDE, 3)[:, :6].mean(axis=0)
    ends = ends[~np.isnan(ends[:, 0])]
    return ends[-1] if len(ends) else pack.cartilage_points_mm.mean(axis=0)


def variant_of(pack: Pack, random: np.random.Generator | None, with_implants: bool = False) -> Variant:
    points = torch.from_numpy(pack.cartilage_points_mm)
    centre, sternum_mm = (points.amin(0) + points.amax(0)) / 2, sternum_end(pack)
    warp = random_warp(random, centre, sternum_mm) if random else unwarped(centre)
    box = torch.stack(warp.from_case(points).aminmax(dim=0))
    sternum = float(warp.from_case(torch.from_numpy(sternum_mm))[2])
    cut = _random_cut(random, float(box[0, 2]), sternum, float(box[1, 2])) if random else (-np.inf, np.inf)
    anatomy = random_anatomy(pack, random, with_implants) if random else anatomy_of(pack)
    slices = Slices(tuple(pack.scan_box_mm[:, 2].tolist()), cut, is_long=bool(random and random.random() < 0.2))
    return Variant(pack, anatomy, warp, box, slices, random)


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
    hu, _ = scan.scanned_at(folded_into(points, scan.box_mm) if variant.slices.is_long else points)
    if variant.slices.is_long:
        made_up = (points[..., 2] < scan.box_mm[0, 2]) | (points[..., 2] > scan.box_mm[1, 2])
        hu = torch.where(made_up, without_chest(hu, hu > 90), hu)
    x, y, z = (centres_along(field, axis, size) for axis in range(3))
    in_scan = variant.slices.hold(z[:, None, None], points[..., 2])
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
    return rendered(draft_of(variant, network, box), layers_of(variant.pack))


def draft_of(variant: Variant, network: TGDM, box: Tensor) -> Draft:
    size, warp = network.architecture.grid, variant.warp
    return Draft(
        box,
        size,
        network.preprocessing.windows_hu,
        warp.lattice_in_case(box, size),
        warp.is_mirrored,
        variant.slices,
        variant.anatomy.edits,
        *landmark_targets(variant, box, network),
        variant.random,
    )


def landmark_targets(variant: Variant, box_mm: Tensor, network: TGDM) -> tuple[Tensor, Tensor]:
    """Points along each cartilage, in order and padded, and how many of them the scan shows."""
    counts = network.segmenter.counts.tolist()
    lines, shown = torch.zeros(len(counts), max(counts), 3), torch.zeros(len(counts), dtype=torch.long)
    traced, (bottom, top) = variant.anatomy.lines_mm, variant.slices.cut_z_mm
    warped = variant.warp.from_case(torch.from_numpy(traced)).numpy()
    for index in np.flatnonzero(~np.isnan(traced[:, 0, 0])):
        count = counts[index]
        if not variant.anatomy.whole[index]:
            count = int(np.clip(curves.length(traced[index]) / 5, 2, count))
        line = torch.from_numpy(curves.evenly_spaced(warped[index], count)).float()
        line = line[(line[:, 2] >= bottom) & (line[:, 2] <= top)]
        place = (index + PER_SIDE * variant.warp.is_mirrored) % len(counts)
        lines[place, : len(line)], shown[place] = to_unit(line, box_mm), len(line)
    return lines, shown


class Samples(Dataset[Sample]):
    """With a seed, any number of random variants; without, the cases as they are."""

    def __init__(
        self,
        stage: str,
        packs: list[Pack],
        network: TGDM,
        seed: int | None = None,
        chances: np.ndarray | None = None,
        with_implants: bool = False,
    ) -> None:
        self.stage, self.packs, self.network, self.seed, self.chances = stage, packs, network, seed, chances
        self.with_implants = with_implants

    def __len__(self) -> int:
        return len(self.packs)

    def __getitem__(self, index: int) -> Sample:
        return self.sample_of(self.variant(index), index)

    def variant(self, index: int) -> Variant:
        random = None if self.seed is None else np.random.default_rng((self.seed, index, self.stage == "locator"))
        case = random.choice(len(self.packs), p=self.chances) if random else index % len(self.packs)
        return variant_of(self.packs[case], random, self.with_implants)

    def sample_of(self, variant: Variant, index: int) -> Sample:
        if self.stage == "locator":
            return locator_sample(variant, self.network, off_centre_mm=110 if index % 2 else 20)
        return segmenter_sample(variant, self.network, training_box(variant, self.network))


class Drafts(Dataset[bytes]):
    """Each of a segmenter's samples as its case's index and its draft, pickled: small tensors are slow to share."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    def __getitem__(self, index: int) -> bytes:
        variant, network = self.samples.variant(index), self.samples.network
        case = next(case for case, pack in enumerate(self.samples.packs) if pack is variant.pack)
        return pickle.dumps((case, draft_of(variant, network, training_box(variant, network))))


class DraftBatch:
    """No list or dataclass: Lightning searches those for tensors, byte by byte, which takes seconds a step."""

    def __init__(self, pickles: list[bytes]) -> None:
        self.pickles = pickles


def training_box(variant: Variant, network: TGDM) -> Tensor:
    return with_margin(shaken(predicted_box(variant, network), variant.random), network.preprocessing.box_margin)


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
