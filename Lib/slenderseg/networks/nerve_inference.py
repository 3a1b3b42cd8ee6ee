"""A frame or mosaic through NerveFormer, to a mask on its own grid."""

from itertools import product

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional as F

from slenderseg.io.frames import Frame
from slenderseg.nerves.contrast import local_contrast
from slenderseg.nerves.orientation import orientation_of
from slenderseg.nerves.scale import resized, working_shape
from slenderseg.networks.nerveformer import STRIDE, NerveFormer

_TILE_PX, _MARGIN_PX = 512, 64
_FAINT, _SURE = 0.5, 0.9


@torch.inference_mode()
def segment_nerves(frame: Frame, network: NerveFormer, device: torch.device, um_per_pixel: float) -> np.ndarray:
    network, way = network.to(device).eval(), orientation_of(frame.pixels)
    pixels, imaged = way.apply(frame.pixels), way.apply(frame.imaged)
    shape = working_shape(pixels.shape, um_per_pixel)
    contrast = local_contrast(resized(pixels, shape), resized(imaged, shape))
    chances = np.zeros(shape, np.float32)
    for corner in product(*(range(0, count, _TILE_PX) for count in shape)):
        seen = tuple(slice(max(start - _MARGIN_PX, 0), start + _TILE_PX + _MARGIN_PX) for start in corner)
        if contrast[seen].any():
            inner = tuple(
                slice(at - side.start, at - side.start + _TILE_PX) for at, side in zip(corner, seen, strict=True)
            )
            chances[tuple(slice(at, at + _TILE_PX) for at in corner)] = _chances(contrast[seen], network, device)[inner]
    # A faint stretch counts if it is joined to a sure one.
    parts, count = ndimage.label(chances > _FAINT, np.ones((3, 3)))
    mask = (np.bincount(parts[chances > _SURE], minlength=count + 1) > 0)[parts]
    return np.asarray(way.undo(resized(mask, pixels.shape) & imaged))


def _chances(contrast: np.ndarray, network: NerveFormer, device: torch.device) -> np.ndarray:
    """The mean of four looks: as it is and half turned, each also shifted, so that the strides matter less."""
    image, (height, width) = torch.from_dlpack(np.ascontiguousarray(contrast)).to(device), contrast.shape
    both, total = torch.stack([image, image.flip(0, 1)])[:, None], torch.zeros_like(image)
    for shift in (0, 2):
        looks = F.pad(both, (shift, -(width + shift) % STRIDE, shift, -(height + shift) % STRIDE))
        plain, turned = network(looks)[:, 0, shift : shift + height, shift : shift + width].sigmoid()
        total += plain + turned.flip(0, 1)
    return np.from_dlpack((total / 4).cpu().contiguous())
