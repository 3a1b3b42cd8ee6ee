"""Pixels and micrometres. All work is done at the HRT-III's scale, whatever the frame's."""

from pathlib import Path

import numpy as np
from PIL import Image

from slenderseg.errors import InputError

FRAME_PX = 384
HRT_UM_PER_PIXEL = 400 / FRAME_PX
_MOSAIC_FROM_UM = 600
_MOST_PIXELS = 12_000**2


def check_scale(um_per_pixel: float) -> None:
    if not 0.1 <= um_per_pixel <= 5:
        raise InputError(f"The scale is {um_per_pixel:g} um a pixel. Give one from 0.1 to 5; the HRT-III's is 1.0417.")


def is_mosaic(shape: tuple[int, ...], um_per_pixel: float) -> bool:
    return max(shape) * um_per_pixel > _MOSAIC_FROM_UM


def working_shape(shape: tuple[int, ...], um_per_pixel: float) -> tuple[int, ...]:
    return tuple(max(1, round(count * um_per_pixel / HRT_UM_PER_PIXEL)) for count in shape)


def resized(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A mask stays a mask."""
    if values.shape == tuple(shape):
        return values
    image = Image.fromarray(values.astype(np.float32)).resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    return np.asarray(image) > 0.4 if values.dtype == bool else np.asarray(image)


def check_size(path: Path, shape: tuple[int, ...], um_per_pixel: float) -> None:
    if min(shape := working_shape(shape, um_per_pixel)) < 8 or shape[0] * shape[1] > _MOST_PIXELS:
        height, width = (count * HRT_UM_PER_PIXEL / 1000 for count in shape)
        raise InputError(f"{path} would be {width:.3g} x {height:.3g} mm of cornea. Check the picture and the scale.")
