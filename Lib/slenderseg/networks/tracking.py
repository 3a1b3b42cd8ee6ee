"""Follow each cartilage with the refiner, from a rough line to both of its ends."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import number_of
from slenderseg.cartilage.centerlines import from_the_rib
from slenderseg.networks.devices import mixed_precision
from slenderseg.networks.refiner import SECTION, STRIDE
from slenderseg.networks.sampling import features_at
from slenderseg.networks.tensors import as_array, as_tensor
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.tubes import Cage, Tube, offsets, tube_along
from slenderseg.networks.views import Volume, windowed

_BEYOND = 26
_ROUNDS = 3
_TUBES_AT_ONCE = 4
_LONGEST_MM = 280.0
_FEWEST_VOXELS, _FAINT, _GAP = 25, 0.68, 0.2
_BEND_VOXELS, _SHARPEST_BEND = 12, np.radians(80)
"""No traced cartilage turns by over 50 degrees between two stretches of that length."""


@dataclass(frozen=True)
class Guide:
    name: str
    line_mm: np.ndarray


@dataclass(frozen=True)
class Track:
    """What the refiner saw along one guide."""

    name: str
    tube: Tube
    voxel_mm: float
    chances: Tensor
    """Of this cartilage and of any other, (2, along, up, out)."""

    @property
    def grid_mm(self) -> Tensor:
        return _grid(self.tube, self.voxel_mm)

    @cached_property
    def points_mm(self) -> Tensor:
        return self.grid_mm[self.chances[0] > 0.5]

    @property
    def is_empty(self) -> bool:
        return len(self.points_mm) < _FEWEST_VOXELS

    @property
    def strength(self) -> float:
        """The refiner's mean chance within what it found."""
        return 0.0 if self.is_empty else float(self.chances[0][self.chances[0] > 0.5].mean())

    @property
    def is_faint(self) -> bool:
        return self.strength < _FAINT

    def emptied(self) -> "Track":
        return replace(self, chances=self.chances * self.chances.new_tensor([0, 1])[:, None, None, None])

    @cached_property
    def presence(self) -> Tensor:
        """The chance that the cartilage reaches each station. A single voxel is no cartilage."""
        return self.chances[0].flatten(1).topk(2).values[:, 1]

    @property
    def length_mm(self) -> float:
        return self.tube.step_mm * len(self.centres)

    @property
    def undecided_mm(self) -> float:
        """In the half where it is more. A station at even odds counts in full, and a long, faint trail adds up."""
        reach = as_array(self.presence).copy()
        first, middle, last = self.centres[[0, len(self.centres) // 2, -1], 0].astype(int)
        # The cartilage cannot get to a station more surely than to those on the way.
        for outwards in (reach[first::-1], reach[last:]):
            np.minimum.accumulate(outwards, out=outwards)
        return self.tube.step_mm * max(float(np.sum(4 * half * (1 - half))) for half in np.split(reach, [middle]))

    @cached_property
    def centres(self) -> np.ndarray:
        """At each station that has cartilage: the station, and the middle's offsets up and out in voxels."""
        stations = (self.presence > 0.5).nonzero()[:, 0]
        weights = self.chances[0, stations] ** 2
        up, out = (offsets(count, 1.0).to(weights) for count in SECTION)
        sums = torch.stack([weights.sum(2) @ up, weights.sum(1) @ out], dim=1) / weights.sum((1, 2))[:, None]
        return as_array(torch.cat([stations[:, None], sums], dim=1))

    @cached_property
    def line_mm(self) -> np.ndarray:
        return self._line_through(self.centres)

    def unbroken_lines_mm(self) -> list[np.ndarray]:
        """`line_mm`, cut wherever the refiner sees a gap and not just a faint stretch."""
        is_gap = as_array(self.chances[0].amax((1, 2))) < _GAP
        cuts = np.flatnonzero(np.diff(np.cumsum(is_gap)[self.centres[:, 0].astype(int)])) + 1
        return [self._line_through(centres) for centres in np.split(self.centres, cuts) if len(centres) > 2]

    def _line_through(self, centres: np.ndarray) -> np.ndarray:
        stations = centres[:, 0].astype(int)
        middles, axes = as_array(self.tube.centres_mm)[stations], as_array(self.tube.axes)[stations]
        return curves.smoothed(middles + (self.voxel_mm * centres[:, None, 1:] @ axes[:, 1:])[:, 0], 5)

    def at(self, points_mm: Tensor) -> tuple[Tensor, Tensor]:
        """Its two chances there, and a weight that fades to 0 at the tube's walls and ends."""
        steps = points_mm.new_tensor([self.tube.step_mm, self.voxel_mm, self.voxel_mm])
        size = points_mm.new_tensor(self.chances.shape[1:])
        places = self.tube.places_of(points_mm) / steps
        places[:, 0] -= (size[0] - 1) / 2
        weights = ((size / 2 - places.abs()) / size.new_tensor([10, 5, 2])).amin(1).clamp_(0, 1)
        inside, chances = weights.nonzero()[:, 0], weights.new_zeros(len(weights), 2)
        chances[inside] = features_at(self.chances[None], (2 * places[inside] / size).flip(1)[None])[0]
        return chances, weights

    def share_in(self, other: "Track") -> float:
        points = self.points_mm[::8]
        if not other.tube.is_near(points, 8).any():
            return 0.0
        chances, weights = other.at(points)
        return float(((chances[:, 0] > 0.5) & (weights > 0)).float().mean())


def track(guides: list[Guide], scan: Volume, cage: Cage, network: TGDM) -> list[Track]:
    done: list[Track] = []
    for rounds_left in reversed(range(_ROUNDS)):
        guides = [part for guide in guides for part in split_at_hairpins(guide, cage.voxel_mm)]
        guides.sort(key=lambda guide: curves.length(guide.line_mm))
        groups = [guides[start : start + _TUBES_AT_ONCE] for start in range(0, len(guides), _TUBES_AT_ONCE)]
        tracks, guides = [one for group in groups for one in _looked_along(group, scan, cage, network)], []
        for one in tracks:
            if rounds_left and _goes_on(one):
                guides.append(Guide(one.name, one.line_mm))
            else:
                done.append(one)
    return done


def split_at_hairpins(guide: Guide, voxel_mm: float) -> list[Guide]:
    """A line that doubles back has run up one cartilage and down its neighbour."""
    line = curves.every(guide.line_mm, voxel_mm)
    if (bend := _hairpin_in(line, guide.name[0], voxel_mm)) is None:
        return [guide]
    clear = _BEND_VOXELS // 2
    limbs = (
        Guide(guide.name, from_the_rib(limb, guide.name[0])) for limb in (line[: bend - clear], line[bend + clear :])
    )
    return [part for limb in limbs for part in split_at_hairpins(limb, voxel_mm)]


def _hairpin_in(line: np.ndarray, side: str, voxel_mm: float) -> int | None:
    headings = curves.unit(line[_BEND_VOXELS:] - line[:-_BEND_VOXELS])
    cosines = np.sum(headings[_BEND_VOXELS:] * headings[:-_BEND_VOXELS], axis=1)
    if cosines.min(initial=1) <= np.cos(_SHARPEST_BEND):
        return int(cosines.argmin()) + _BEND_VOXELS
    # Over a broad bridge the turn is gentle, but both ends still lie outwards of it.
    outwards = line[:, 0] * (1 if side == "L" else -1)
    return int(outwards.argmin()) if outwards[[0, -1]].min() - outwards.min() > _BEND_VOXELS * voxel_mm else None


def _looked_along(guides: list[Guide], scan: Volume, cage: Cage, network: TGDM) -> list[Track]:
    assert network.refiner
    device, windows = scan.values.device, network.preprocessing.windows_hu
    tubes = [tube_along(g.line_mm, g.name[0], cage.axis_xy_mm, cage.voxel_mm, _BEYOND).to(device) for g in guides]
    longest = -(-max(len(tube.centres_mm) for tube in tubes) // STRIDE) * STRIDE
    images = [windowed(*scan.scanned_at(_grid(tube, cage.voxel_mm)), windows) for tube in tubes]
    padded = [F.pad(image, (0, 0, 0, 0, 0, longest - image.shape[1]), mode="replicate") for image in images]
    numbers = torch.tensor([number_of(guide.name) for guide in guides], device=device)
    with mixed_precision(device):
        outputs = network.refiner(torch.stack(padded), numbers).sigmoid()
    return [
        Track(guide.name, tube, cage.voxel_mm, _joined_to_guide(chances[:, : len(tube.centres_mm)]))
        for guide, tube, chances in zip(guides, tubes, outputs, strict=True)
    ]


def _grid(tube: Tube, voxel_mm: float) -> Tensor:
    return tube.points(*(offsets(count, voxel_mm).to(tube.centres_mm) for count in SECTION))


def _joined_to_guide(chances: Tensor) -> Tensor:
    """What lies past a gap, such as the cartilage across the sternum, is another one."""
    parts, _ = ndimage.label(as_array(chances[0]) > _GAP, np.ones((3, 3, 3)))
    middle = parts[_BEYOND:-_BEYOND, SECTION[0] // 4 : -SECTION[0] // 4]
    own = chances[0] * as_tensor((parts == 0) | np.isin(parts, middle), chances.device)
    return torch.stack([own, chances.sum(0).clamp(max=1) - own])


def _goes_on(one: Track) -> bool:
    """Whether the cartilage ends far from where its guide did, ends near the tube's wall, or doubles back."""
    if one.is_empty or not 8 < len(one.centres) < _LONGEST_MM / one.voxel_mm:
        return False
    if len(split_at_hairpins(Guide(one.name, one.line_mm), one.voxel_mm)) > 1:
        return True
    first, last = one.centres[[0, -1], 0]
    beyond = max(_BEYOND - first, last + 1 + _BEYOND - len(one.tube.centres_mm))
    ends = np.abs([one.centres[:6, 1:].mean(axis=0), one.centres[-6:, 1:].mean(axis=0)])
    return bool(beyond > 10 or (ends > (8, 6)).any())
