"""Crops of labelled frames. Sample `n` depends only on the seed and `n`, so a resumed run sees the same."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import Dataset

from slenderseg.nerves.contrast import local_contrast
from slenderseg.networks.nerveformer import STRIDE

_SIMULATED_SHARE = 0.25


@dataclass(frozen=True)
class LabelledFrame:
    contrast: np.ndarray
    band: np.ndarray
    """From 0 to 255: how much of each pixel lies within about 1.5 px of a centerline."""


def labelled_frame(pixels: np.ndarray, centerlines: np.ndarray, imaged: np.ndarray | None = None) -> LabelledFrame:
    distances = ndimage.distance_transform_edt(~centerlines) if centerlines.any() else np.full(pixels.shape, 9.0)
    band = np.clip(2.15 - ndimage.gaussian_filter(np.minimum(distances, 5), 0.6), 0, 1)
    return LabelledFrame(local_contrast(pixels, imaged).astype(np.float16), (255 * band).astype(np.uint8))


class Crops(Dataset[dict[str, Tensor]]):
    def __init__(
        self, real: list[LabelledFrame], simulated: list[LabelledFrame], size: int, seed: int, augment: bool
    ) -> None:
        self.real, self.simulated, self.size, self.seed, self.augment = real, simulated, size, seed, augment

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        random = np.random.default_rng((self.seed, index))
        is_simulated = not self.real or (self.simulated and random.random() < _SIMULATED_SHARE)
        frames = self.simulated if is_simulated else self.real
        frame = frames[random.integers(len(frames))]
        is_turned = self.augment and random.random() < 0.3
        reach = int(1.5 * self.size) if is_turned else self.size
        top, left = (random.integers(max(count - reach, 0) + 1) for count in frame.band.shape)
        both = np.stack([part[top : top + reach, left : left + reach] for part in (frame.contrast, frame.band)])
        crop = torch.from_numpy(both.astype(np.float32))
        crop = F.pad(crop, (0, reach - crop.shape[2], 0, reach - crop.shape[1]))
        if is_turned:
            crop = _turned(crop, np.radians(random.uniform(-30, 30)), random.uniform(0.8, 1.1) / 1.5, self.size)
        if self.augment:
            crop = crop.rot90(int(random.integers(4)), (1, 2)).flip([2] * int(random.integers(2)))
            noise = random.standard_normal(crop.shape[1:], np.float32) * 0.3 * random.random() ** 3
            crop[0] = crop[0] * random.uniform(0.8, 1.2) + torch.from_numpy(noise)
        return {"contrast": crop[:1].contiguous(), "band": crop[1:] / 255}


def whole(frame: LabelledFrame) -> dict[str, Tensor]:
    both = torch.from_numpy(np.stack([frame.contrast, frame.band / 255]).astype(np.float32))
    both = F.pad(both, (0, -both.shape[2] % STRIDE, 0, -both.shape[1] % STRIDE))
    return {"contrast": both[:1], "band": both[1:]}


def _turned(crop: Tensor, angle: float, zoom: float, size: int) -> Tensor:
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    matrix = torch.tensor([[[cos, -sin, 0], [sin, cos, 0]]], dtype=torch.float32)
    return F.grid_sample(crop[None], F.affine_grid(matrix, [1, 2, size, size], False), align_corners=False)[0]
