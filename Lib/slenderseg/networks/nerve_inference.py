"""A frame or mosaic through NerveFormer, to a mask on its own grid."""

from itertools import product

import numpy as np
import torch
from scipy import ndimage

from slenderseg.nerves.view import View
from slenderseg.networks.devices import fastest_precision
from slenderseg.networks.nerveformer import STRIDE, NerveFormer
from slenderseg.networks.tensors import as_array, as_tensor

_TILE_PX, _MARGIN_PX = 512, 64
_FAINT, _SURE = 0.5, 0.9


@torch.inference_mode()
def segment_nerves(view: View, network: NerveFormer, device: torch.device) -> np.ndarray:
    """`network` is on `device` and in evaluation mode."""
    contrast, shape = view.contrast, view.pixels.shape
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
    return np.asarray(view.to_frame(mask) & view.frame.imaged)


def _chances(contrast: np.ndarray, network: NerveFormer, device: torch.device) -> np.ndarray:
    """The mean of two looks, as it is and half turned.

    Each is padded so that the network's strides start at a bright spot. A shifted frame then meets the same strides.
    """
    (height, width), (row, column) = contrast.shape, _bright_spot(contrast)
    corners = (-row % STRIDE, -column % STRIDE), ((row + 1 - height) % STRIDE, (column + 1 - width) % STRIDE)
    looks = [
        np.pad(look, ((top, STRIDE + -height % STRIDE - top), (left, STRIDE + -width % STRIDE - left)), "reflect")
        for look, (top, left) in zip((contrast, contrast[::-1, ::-1]), corners, strict=True)
    ]
    with fastest_precision(device):
        logits = network(as_tensor(np.stack(looks)[:, None], device))[:, 0]
    plain, turned = (
        look[top : top + height, left : left + width].sigmoid()
        for look, (top, left) in zip(logits, corners, strict=True)
    )
    return as_array((plain + turned.flip(0, 1)) / 2)


def _bright_spot(contrast: np.ndarray) -> tuple[int, int]:
    """The highest peak of its 9 x 9 pixels, with those near the border counting less."""
    smooth = ndimage.uniform_filter(contrast, 3)
    highest = np.pad(smooth, 4, "edge")
    for step in (1, 2, 4, 1):
        highest = np.maximum(highest[step:], highest[:-step])
        highest = np.maximum(highest[:, step:], highest[:, :-step])
    rows, columns = np.nonzero(smooth == highest)
    inside = np.minimum(np.minimum(rows, len(smooth) - 1 - rows), np.minimum(columns, smooth.shape[1] - 1 - columns))
    best = np.argmax(smooth[rows, columns] * np.minimum(inside / 24, 1))
    return int(rows[best]), int(columns[best])
