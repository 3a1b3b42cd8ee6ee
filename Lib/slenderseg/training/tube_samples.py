"""Training samples for the refiner: a stretch of one cartilage, straightened along a line that is a little wrong."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import Dataset

from slenderseg.cartilage.anatomy import FIRST_FREE, IGNORED, LABELS, NAMES, PER_SIDE, number_of
from slenderseg.networks.refiner import SECTION
from slenderseg.networks.tubes import Tube, cage_around, offsets, tube_along
from slenderseg.networks.views import Volume, windowed
from slenderseg.training import appearance
from slenderseg.training.anatomies import Anatomy, anatomy_of
from slenderseg.training.anomalies import random_anatomy
from slenderseg.training.edits import Voxels, apply_edits
from slenderseg.training.false_guides import along_a_tube, along_the_rib, with_wrong_ends
from slenderseg.training.packs import Pack
from slenderseg.training.rendering import Sample, labels_at, layers_of

_STATIONS = 64
_BEYOND = 36
# The donors matter most, and the lowest are the hardest and the least often scanned.
_WEIGHTS = np.tile((1.2, 0.6, 0.6, 0.7, 1.2, 2, 2.8, 4, 3.5, 4), 2)
_LURED = 12
"""A tube beside a tip is easy to leave out. The refiner learns from one that its guide runs along."""


class TubeSamples(Dataset[Sample]):
    """Sample `n` depends only on the seed and `n`. Without `augment`, only its place is left to chance."""

    def __init__(
        self,
        packs: list[Pack],
        windows_hu: tuple[tuple[float, ...], ...],
        seed: int,
        augment: bool,
        chances: np.ndarray | None = None,
        with_implants: bool = False,
    ) -> None:
        self.packs, self.windows_hu, self.seed, self.augment, self.chances = packs, windows_hu, seed, augment, chances
        self.with_implants = with_implants

    def __len__(self) -> int:
        return 40 * len(self.packs)

    def __getitem__(self, index: int) -> Sample:
        random = np.random.default_rng((self.seed, index, 2))
        pack = self.packs[random.choice(len(self.packs), p=self.chances)]
        altering = random if self.augment else None
        anatomy = random_anatomy(pack, random, self.with_implants) if self.augment else anatomy_of(pack)
        name, line = _chosen(anatomy, pack, random)
        number, guide = number_of(name), line
        is_at_rib = self.augment and number >= FIRST_FREE and name not in anatomy.lures and random.random() < 0.35
        if name in anatomy.lures:
            guide = along_a_tube(line, anatomy.lures[name], random)
        elif is_at_rib:
            guide = along_the_rib(line, pack, random)
        elif self.augment:
            guide = with_wrong_ends(line, number >= FIRST_FREE, pack, random)
        points = _points(guide, name, pack, random, self.augment, is_at_rib)
        voxels, organs, in_scan = _looked_up(pack, points, altering)
        apply_edits(anatomy.edits, voxels)
        hu = voxels.hu
        if is_at_rib:
            number = int(random.integers(number, PER_SIDE + 1))
            if random.random() < 0.7:
                # Most scans end about where a low rib does, and the cut rib is easily taken for its cartilage.
                in_scan &= points[..., 2] >= line[0, 2] + random.uniform(-11, 16)
        if altering:
            hu = _altered(random, hu, organs * (1 - voxels.share))
            number = int(np.clip(number + random.choice((-1, 0, 1), p=(0.06, 0.88, 0.06)), 1, PER_SIDE))
        is_own = voxels.labels == LABELS[name]
        return {
            "image": windowed(hu, in_scan, self.windows_hu),
            "number": torch.tensor(number),
            "shares": torch.stack([is_own, ~is_own]) * (voxels.share * in_scan),
            "ignored": (voxels.labels == IGNORED)[None],
        }


def _chosen(anatomy: Anatomy, pack: Pack, random: np.random.Generator) -> tuple[str, np.ndarray]:
    """One that was harvested keeps its old line, so that the refiner learns to find nothing there."""
    weights = _WEIGHTS * ~np.isnan(pack.lines_mm[:, 0, 0]) * [2.5 if name in anatomy.changed else 1 for name in NAMES]
    weights = weights * [_LURED if name in anatomy.lures else 1 for name in NAMES] + 1e-9
    name = NAMES[random.choice(len(NAMES), p=weights / weights.sum())]
    line = anatomy.line(name)
    line = anatomy_of(pack).line(name) if line is None else line
    return name, pack.cartilage_points_mm[[0, -1]] + np.eye(2, 3) if line is None else line


def _points(
    line: np.ndarray, name: str, pack: Pack, random: np.random.Generator, augment: bool, is_at_rib: bool
) -> Tensor:
    cage, stretch, roll = cage_around(pack.cartilage_points_mm), np.ones(3), 0.0
    if augment:
        stretch, roll = np.exp(random.normal(0, 0.09) + random.normal(0, 0.07, 3)), random.normal(0, 0.16)
    step = cage.voxel_mm * stretch[0]
    centres = tube_along(line, name[0], cage.axis_xy_mm, step, _STATIONS).centres_mm.numpy()
    if augment:
        wander = ndimage.gaussian_filter1d(random.normal(0, 6.5, centres.shape), 12, axis=0, mode="wrap")
        past_ends = np.maximum(np.abs(np.arange(len(centres)) - len(centres) / 2) - len(centres) / 2 + _STATIONS, 0)
        centres = centres + wander * random.uniform(0.2, 1.3) * (1 + past_ends[:, None] / 20)
    tube = tube_along(centres, name[0], cage.axis_xy_mm, step)
    first, last = _STATIONS - _BEYOND, max(len(tube.centres_mm) - 2 * _STATIONS + _BEYOND, _STATIONS - _BEYOND)
    starts = [first + random.integers(16), random.integers(first, last + 1), last - random.integers(24)]
    start = random.choice(starts, p=(0.15, 0.15, 0.7) if number_of(name) >= FIRST_FREE else (0.3, 0.3, 0.4))
    if is_at_rib:
        start = _STATIONS + random.integers(-16, 8)
    start = int(np.clip(start, 0, len(tube.centres_mm) - _STATIONS))
    turn = torch.tensor([[1, 0, 0], [0, np.cos(roll), np.sin(roll)], [0, -np.sin(roll), np.cos(roll)]]).float()
    part = Tube(tube.centres_mm[start:][:_STATIONS], turn @ tube.axes[start:][:_STATIONS], step)
    return part.points(*(offsets(count, cage.voxel_mm * by) for count, by in zip(SECTION, stretch[1:], strict=True)))


def _looked_up(pack: Pack, points: Tensor, random: np.random.Generator | None) -> tuple[Voxels, Tensor, Tensor]:
    """Also what lies within the chest wall, and what within the slices."""
    size = np.array(pack.hu.shape[::-1])
    voxel_mm = (pack.box_mm[1] - pack.box_mm[0]) / size
    corners = (torch.stack(points.flatten(0, 2).aminmax(dim=0)).numpy() - pack.box_mm[0]) / voxel_mm
    low = np.clip(corners[0] - 3, 0, size - 2).astype(int)
    high = np.clip(corners[1] + 4, low + 2, size).astype(int)
    block = tuple(map(slice, low[::-1], high[::-1]))
    source = torch.from_numpy(np.stack([pack.hu[block], pack.share[block], pack.organs[block]]).astype(np.float32))
    bottom, top = pack.scan_box_mm[:, 2].tolist()
    if random:
        if random.random() < 0.4:
            source[0].sub_(torch.from_numpy(pack.calcium_hu[block]), alpha=min(1.0, random.uniform(0.6, 1.5)))
        source[0] = appearance.with_other_slices(random, source[0], float(voxel_mm[2]))
        if random.random() < 0.08:
            low_cut, high_cut = np.quantile(points[..., 2].flatten()[::50], random.uniform((0, 0.4), (0.6, 1)))
            bottom, top = (max(bottom, low_cut), top) if random.random() < 0.6 else (bottom, min(top, high_cut))
    box = torch.tensor(pack.box_mm[0] + np.stack([low, high]) * voxel_mm).float()
    hu, share, organs = Volume(source, box).at(points)
    in_scan = (points[..., 2] >= bottom) & (points[..., 2] <= top)
    return Voxels(points, hu, share / 255, labels_at(layers_of(pack), points)), organs, in_scan


def _altered(random: np.random.Generator, hu: Tensor, organs: Tensor) -> Tensor:
    if random.random() < 0.3:
        hu = appearance.with_enhanced_organs(random, hu, organs)
    if random.random() < 0.5:
        hu = appearance.with_shading(random, hu)
    hu = appearance.with_other_tissue(random, hu)
    if random.random() < 0.3:
        blurred = F.avg_pool3d(F.pad(hu[None], (1,) * 6, mode="replicate"), 3, 1)[0]
        hu = torch.lerp(hu, blurred, random.uniform(-0.6, 1))
    grain = torch.zeros([int(count / random.uniform(1, 2.2)) for count in hu.shape])
    noise = F.interpolate(appearance.with_noise(random, grain, 55)[None, None], hu.shape, mode="trilinear")
    return hu + noise[0, 0]
