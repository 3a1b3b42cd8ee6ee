"""Read a corneal confocal frame or mosaic as the microscope and its users export it."""

import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from slenderseg.errors import InputError
from slenderseg.io.limits import MOST_PIXELS, too_many_pixels

FRAME_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff")
_BLACK = 3


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray
    """From 0 to 255, without the information bar."""
    imaged: np.ndarray
    """False on the blank canvas around a mosaic or a turned frame."""
    file_shape: tuple[int, int]

    @property
    def checksum(self) -> str:
        return f"{zlib.crc32(self.pixels.tobytes()):08x}"

    def on_file_grid(self, values: np.ndarray) -> np.ndarray:
        return np.pad(values, ((0, self.file_shape[0] - len(values)), (0, 0)))


def read_grey(path: Path) -> np.ndarray:
    """From 0 to 255. The format is told by the content, not by the name."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(path) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise too_many_pixels(path)
                if image.format in ("TIFF", "GIF") and getattr(image, "n_frames", 1) > 1:
                    raise InputError(f"{path} holds several pictures. Export each frame as a file of its own.")
                if image.mode.startswith(("I", "F")):
                    deep = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
                    return (
                        (deep * (255 / (deep.max() or 1) if not 1 < deep.max() <= 255 else 1)).round().astype(np.uint8)
                    )
                grey, opacity = image.convert("LA").split()
                return np.asarray(grey) * (np.asarray(opacity) > 0)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise too_many_pixels(path) from error
    except (OSError, ValueError, SyntaxError) as error:
        cause = "is not there" if not path.exists() else "is cut off, damaged or not a picture"
        raise InputError(f"{path} {cause}. Give a whole PNG, JPEG, TIFF or BMP file.") from error


def read_frame(path: Path) -> Frame:
    return frame_of(read_grey(path))


def frame_of(grey: np.ndarray) -> Frame:
    height, width = grey.shape
    has_bar = width < height <= 1.3 * width and np.mean(grey[width:] <= 4 * _BLACK) > 0.6
    pixels = grey[:width] if has_bar else grey
    return Frame(pixels, ~_canvas(pixels), (height, width))


def _canvas(pixels: np.ndarray) -> np.ndarray:
    """Broad, blank black or white that reaches the border, around a solid picture."""
    for blank in (pixels <= _BLACK, pixels >= 255 - _BLACK):
        if 0.002 < blank.mean() < 1 and (blank[[0, -1]].any() or blank[:, [0, -1]].any()):
            parts, _ = ndimage.label(ndimage.minimum_filter(blank, 7))
            outer = np.isin(parts, np.setdiff1d(np.concatenate([*parts[[0, -1]], *parts[:, [0, -1]].T]), 0))
            canvas = ndimage.maximum_filter(outer, 11)
            # Lines drawn on black are not a picture on a canvas.
            if canvas.any() and ndimage.minimum_filter(~canvas, 31).sum() > 0.5 * (~canvas).sum() > 0:
                return np.asarray(canvas)
    return np.zeros(pixels.shape, bool)
