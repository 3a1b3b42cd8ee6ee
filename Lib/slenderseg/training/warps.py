"""Random changes of size, shape and side: another patient made from one case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional as F

from slenderseg.networks.views import from_unit

SMALLEST_SCALE = 0.6
_WAVES = 8
_LATTICE = 33


@dataclass(frozen=True)
class Bump:
    """A smooth local push, at a place given from the middle of the cartilages."""

    centre_mm: Tensor
    spread_mm: Tensor
    push_mm: Tensor


@dataclass(frozen=True)
class Warp:
    """Maps the new patient's millimetres, with the origin amid the cartilages, to the case's."""

    matrix: Tensor
    centre_mm: Tensor
    frequencies: Tensor
    phases: Tensor
    amplitudes_mm: Tensor
    bumps: tuple[Bump, ...] = ()

    @property
    def is_mirrored(self) -> bool:
        return bool(torch.linalg.det(self.matrix) < 0)

    def to_case(self, points: Tensor) -> Tensor:
        plain = points @ self.matrix.T
        return plain + self._bend(plain) + self.centre_mm

    def from_case(self, points: Tensor) -> Tensor:
        plain = target = points - self.centre_mm
        for _ in range(30):
            plain = torch.lerp(plain, target - self._bend(plain), 0.7)
        return plain @ torch.linalg.inv(self.matrix).T

    def grid_in_case(self, box_mm: Tensor, size: Sequence[int]) -> Tensor:
        """Where the voxels of a box fall in the case, (z, y, x, 3)."""
        return grid_from(self.lattice_in_case(box_mm, size), size)

    def lattice_in_case(self, box_mm: Tensor, size: Sequence[int]) -> Tensor:
        """A coarser grid between the same corner voxels. The bend is smooth, so that will do."""
        axes = [torch.linspace(1 / count - 1, 1 - 1 / count, _LATTICE) for count in size]
        return self.to_case(from_unit(torch.stack(torch.meshgrid(axes[::-1], indexing="ij")[::-1], -1), box_mm))

    def _bend(self, points: Tensor) -> Tensor:
        bend = torch.sin(points @ self.frequencies + self.phases) @ self.amplitudes_mm
        for bump in self.bumps:
            nearness = torch.exp(-0.5 * ((points - bump.centre_mm) / bump.spread_mm).square().sum(-1, keepdim=True))
            bend = bend - nearness * bump.push_mm
        return bend


def grid_from(lattice: Tensor, size: Sequence[int]) -> Tensor:
    nodes = torch.eye(_LATTICE, device=lattice.device)[None]
    x, y, z = (F.interpolate(nodes, count, mode="linear", align_corners=True)[0].T for count in size)
    planes = y @ (x @ lattice).flatten(2)
    return (z @ planes.flatten(1)).view(*size[::-1], 3)


def unwarped(centre_mm: Tensor) -> Warp:
    return Warp(torch.eye(3), centre_mm, torch.zeros(3, 1), torch.zeros(1), torch.zeros(1, 3))


def childlike(warp: Warp, size: float) -> Warp:
    """Smaller, rounder and shorter, with ribs that run more level."""
    return _then(warp, size * np.array([[1, 0, 0], [0, 1.1, 0], [0, -0.12, 0.93]]))


def with_sternum_pushed(warp: Warp, random: np.random.Generator, sternum_mm: np.ndarray, inward_mm: float) -> Warp:
    """A sunken chest, or pushed outward a pigeon chest. `sternum_mm` is its lower end in the case."""
    centre = sternum_mm - warp.centre_mm.numpy() + (random.normal(0, 8), inward_mm, random.uniform(-5, 25))
    spread = random.uniform((36, 60, 50), (52, 75, 80))
    return replace(warp, bumps=(*warp.bumps, _bump(centre, spread, (0, inward_mm, 0))))


def with_scoliosis(warp: Warp, random: np.random.Generator, severity: float) -> Warp:
    """The chest bows to one side, its levels tilt, and the ribs of that side crowd and turn forward."""
    way = severity * random.choice((-1, 1))
    bumps = (
        _bump((0, 40, random.uniform(-20, 40)), (400, 300, 90), (26 * way, 0, 0)),
        _bump((-85, -20, 0), (60, 90, 110), (0, -17 * way, 0)),
        _bump((85, -20, 0), (60, 90, 110), (0, 17 * way, 0)),
        _bump((-110 * np.sign(way), 0, -90), (80, 200, 80), (0, 0, 18 * severity)),
    )
    return _then(replace(warp, bumps=warp.bumps + bumps), np.array([[1, 0, 0], [0, 1, 0], [0.12 * way, 0, 1]]))


def with_other_margin(warp: Warp, random: np.random.Generator, sternum_mm: np.ndarray) -> Warp:
    """The lowest ribs end farther forward or back, and closer or farther apart. Few scans show how people differ."""
    place = sternum_mm - warp.centre_mm.numpy() + random.uniform((0, 60, -185), (0, 120, -120))
    push, spread = random.uniform((-8, -14, -14), (8, 26, 12)), random.uniform((50, 26, 35), (70, 40, 60))
    sides = ((1, 1, 1), (-1, 1, 1))
    bumps = (_bump(place + (125 * side[0], 0, 0), spread, push * side * random.uniform(0.6, 1.1)) for side in sides)
    return replace(warp, bumps=(*warp.bumps, *bumps))


def random_warp(random: np.random.Generator, centre_mm: Tensor, sternum_mm: np.ndarray) -> Warp:
    warp = _random_build(random, centre_mm)
    if random.random() < 0.6:
        warp = with_other_margin(warp, random, sternum_mm)
    if random.random() < 0.22:
        inward = random.uniform(12, 38) if random.random() < 0.6 else -random.uniform(10, 30)
        warp = with_sternum_pushed(warp, random, sternum_mm, inward)
    if random.random() < 0.15:
        warp = with_scoliosis(warp, random, random.uniform(0.4, 1.15))
    if random.random() < 0.35:
        return childlike(warp, random.uniform(SMALLEST_SCALE, 0.9))
    return _then(warp, random.uniform(0.9, 1.12) * np.eye(3))


def _bump(*parts: ArrayLike) -> Bump:
    return Bump(*(torch.tensor(np.asarray(part), dtype=torch.float32) for part in parts))


def _then(warp: Warp, change: np.ndarray) -> Warp:
    return replace(warp, matrix=warp.matrix @ torch.tensor(np.linalg.inv(change), dtype=torch.float32))


def _random_build(random: np.random.Generator, centre_mm: Tensor) -> Warp:
    stretch = np.diag(np.exp(random.normal(0, (0.05, 0.08, 0.08))))
    stretch[0] *= random.choice((-1, 1))
    shear = np.eye(3) + random.normal(0, 0.035, (3, 3)) * (1 - np.eye(3))
    turn = Rotation.from_euler("xyz", random.normal(0, (5, 3.5, 5)), degrees=True).as_matrix()
    directions = Rotation.random(_WAVES, random).apply((1, 0, 0)).T
    wavelengths = random.uniform(130, 450, _WAVES)
    amplitudes = random.normal(0, 0.013 * random.uniform(0.2, 1), (_WAVES, 3)) * wavelengths[:, None]
    # Two waves run up the chest and move things up and down: the spaces between ribs differ most among people.
    directions[:, :2] = random.normal(((0,), (0,), (1,)), ((0.25,), (0.2,), (0,)), (3, 2))
    wavelengths[:2] = random.uniform(110, 200), random.uniform(200, 420)
    amplitudes[:2] = np.outer(random.uniform(0, 0.04, 2) * wavelengths[:2], (0, 0, 1))
    parts = 2 * math.pi * directions / wavelengths, random.uniform(0, 2 * math.pi, _WAVES), amplitudes
    frequencies, phases, amplitudes_mm = (torch.tensor(part, dtype=torch.float32) for part in parts)
    matrix = torch.tensor(np.linalg.inv(turn @ shear @ stretch), dtype=torch.float32)
    return Warp(matrix, centre_mm, frequencies, phases, amplitudes_mm)
