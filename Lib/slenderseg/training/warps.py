"""Random changes of size, shape and side: another patient made from one case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional as F

from slenderseg.networks.views import from_unit

SMALLEST_SCALE = 0.6
_WAVES = 8


@dataclass(frozen=True)
class Warp:
    """Maps the new patient's millimetres, with the origin amid the cartilages, to the case's."""

    matrix: Tensor
    centre_mm: Tensor
    frequencies: Tensor
    phases: Tensor
    amplitudes_mm: Tensor

    @property
    def is_mirrored(self) -> bool:
        return bool(torch.linalg.det(self.matrix) < 0)

    def to_case(self, points: Tensor) -> Tensor:
        plain = points @ self.matrix.T
        return plain + self._bend(plain) + self.centre_mm

    def from_case(self, points: Tensor) -> Tensor:
        plain = target = points - self.centre_mm
        for _ in range(20):
            plain = target - self._bend(plain)
        return plain @ torch.linalg.inv(self.matrix).T

    def grid_in_case(self, box_mm: Tensor, size: Sequence[int]) -> Tensor:
        """Where the voxels of a box fall in the case, (z, y, x, 3). The bend is smooth, so a lattice will do."""
        axes = [torch.linspace(1 / count - 1, 1 - 1 / count, 21) for count in size]
        lattice = self.to_case(from_unit(torch.stack(torch.meshgrid(axes[::-1], indexing="ij")[::-1], -1), box_mm))
        x, y, z = (F.interpolate(torch.eye(21)[None], count, mode="linear", align_corners=True)[0].T for count in size)
        lattice = y @ (x @ lattice).flatten(2)
        return (z @ lattice.flatten(1)).view(*size[::-1], 3)

    def _bend(self, points: Tensor) -> Tensor:
        return torch.sin(points @ self.frequencies + self.phases) @ self.amplitudes_mm


def unwarped(centre_mm: Tensor) -> Warp:
    return Warp(torch.eye(3), centre_mm, torch.zeros(3, 1), torch.zeros(1), torch.zeros(1, 3))


def random_warp(random: np.random.Generator, centre_mm: Tensor) -> Warp:
    size = random.uniform(SMALLEST_SCALE, 0.9) if random.random() < 0.35 else random.uniform(0.9, 1.12)
    stretch = np.diag(size * np.exp(random.normal(0, (0.05, 0.08, 0.08))))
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
