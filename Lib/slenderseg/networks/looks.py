"""The locator's box, and the segmenter's looks at it."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from slenderseg.cartilage.anatomy import NAMES, PER_SIDE
from slenderseg.networks.devices import mixed_precision
from slenderseg.networks.locating import box_in, lung_centre
from slenderseg.networks.sampling import features_at
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.views import Volume, box_around, from_unit, to_unit, voxel_centres_mm


@dataclass(frozen=True)
class Look:
    """One pass over a box, turned the right way round if it was mirrored."""

    box_mm: Tensor
    foreground: Tensor
    """The chance of any cartilage, (z, y, x)."""
    number_maps: list[Tensor]
    landmarks_mm: Tensor

    def centres_mm(self, voxels: Tensor) -> Tensor:
        """Of voxels of `foreground`, given as (z, y, x)."""
        return voxel_centres_mm(voxels, self.foreground.shape, self.box_mm)

    def foreground_at(self, points_mm: Tensor) -> Tensor:
        return features_at(self.foreground[None, None], to_unit(points_mm, self.box_mm)[None])[0, :, 0]

    def numbers_at(self, points_mm: Tensor) -> Tensor:
        """The chance of each of the 20, if it is cartilage."""
        at = to_unit(points_mm, self.box_mm)[None]
        return torch.stack([features_at(maps[None], at)[0] for maps in self.number_maps]).sum(0).softmax(-1)

    @cached_property
    def volumes_ml(self) -> Tensor:
        """Of each of the 20."""
        points = self.centres_mm((self.foreground > 0.5).nonzero())
        counts = torch.bincount(self.numbers_at(points).argmax(1), minlength=len(NAMES))
        return counts * (self.box_mm[1] - self.box_mm[0]).prod() / self.foreground.numel() / 1000


def foreground_at(looks: list[Look], points_mm: Tensor) -> Tensor:
    return torch.stack([look.foreground_at(points_mm) for look in looks]).mean(0)


def numbers_at(looks: list[Look], points_mm: Tensor) -> Tensor:
    return torch.stack([look.numbers_at(points_mm) for look in looks]).mean(0)


def locate(coarse: Volume, network: TGDM) -> Tensor | None:
    """Look at the lungs, and then again with what was found in the middle."""
    settings, centre = network.preprocessing, lung_centre(coarse.values[0], coarse.box_mm)
    for _ in range(2):
        field = box_around(centre, settings.locator_field_mm)
        image = coarse.seen_in(field, (settings.locator_grid,) * 3, settings.locator_windows_hu)
        with mixed_precision(image.device):
            plain, mirrored = network.locator(torch.stack([image, image.flip(-1)]))[:, 0]
        box = box_in((plain + mirrored.flip(-1)) / 2, field)
        if box is None:
            return None
        centre = box.mean(0)
    return box


def looks_at(working: Volume, network: TGDM, box: Tensor) -> list[Look]:
    """A plain look, and a mirrored one a little aside: that sharpens edges and shows where the model wavers."""
    looks = two_looks(working, network, box)
    for _ in range(2):
        # The box must not end a cartilage: that would give a short length with no sign of it.
        spill = _spill(looks[0])
        if not spill.any():
            break
        box = box + spill * 0.15 * (box[1] - box[0])
        looks = two_looks(working, network, box)
    return looks


def two_looks(working: Volume, network: TGDM, box: Tensor) -> list[Look]:
    grid, windows = network.architecture.grid, network.preprocessing.windows_hu
    aside = box + (box[1] - box[0]) / box.new_tensor(grid) * 1.5
    images = working.seen_in(box, grid, windows), working.seen_in(aside, grid, windows).flip(-1)
    with mixed_precision(box.device):
        prediction = network.segmenter(torch.stack(images))
    foreground, (plain, mirrored) = prediction.foreground[:, 0].sigmoid(), prediction.landmark_rounds[-1]
    return [
        Look(box, foreground[0], [maps[0] for maps in prediction.number_maps], from_unit(plain, box)),
        Look(
            aside,
            foreground[1].flip(-1),
            [maps[1].flip(-1).roll(PER_SIDE, 0) for maps in prediction.number_maps],
            from_unit(mirrored.roll(PER_SIDE, 0) * plain.new_tensor([-1, 1, 1]), aside),
        ),
    ]


def _spill(look: Look) -> Tensor:
    """-1 and 1 for the faces of the box that cartilage comes close to, shape (2, 3)."""
    found = look.foreground > 0.5
    faces = [[found.narrow(axis, start, 3).sum() > 3 for axis in (2, 1, 0)] for start in (0, -3)]
    return torch.stack([torch.stack(row) for row in faces]) * look.box_mm.new_tensor([[-1], [1]])
