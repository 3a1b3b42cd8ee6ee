"""Reasons to leave a frame out of the means."""

from collections import deque
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy
from PIL import Image
from scipy import ndimage

from slenderseg.io.frames import Frame
from slenderseg.nerves.morphometry import NerveMeasures
from slenderseg.nerves.scale import FRAME_PX, resized, working_shape
from slenderseg.nerves.view import View

BLANK, BLURRED, OTHER_LAYER, OVERLAPS = "blank", "blurred", "other layer", "overlaps"
_LEAST_SHARPNESS = 0.38
_MOST_CELLS = 1.15
_FEW_NERVES_CNFL = 5.0
_WIDEST_UM = 7.5
_MOST_OVERLAP = 0.2
_SAME_PLACE = 0.145
_MOST_PLACES = 50
"""Some 8 mm² of one eye. With no limit, the time would grow with the square of the frames."""
_SMALL = 3
_CANVAS = 2 * FRAME_PX // _SMALL


def faults_of(frame: Frame, measures: NerveMeasures, um_per_pixel: float) -> tuple[str, ...]:
    """Having no nerves is no fault: leaving such frames out would hide the worst neuropathy."""
    if not frame.imaged.any() or np.ptp(frame.pixels[frame.imaged]) == 0:
        return (BLANK,)
    pixels, imaged = _middle(frame, um_per_pixel)
    has_texture = imaged.sum() >= 100
    if measures.width_um > _WIDEST_UM or (has_texture and _sharpness(pixels, imaged) < _LEAST_SHARPNESS):
        return (BLURRED,)
    return (
        (OTHER_LAYER,)
        if has_texture and measures.cnfl < _FEW_NERVES_CNFL and _cells(pixels, imaged) > _MOST_CELLS
        else ()
    )


def _middle(frame: Frame, um_per_pixel: float) -> tuple[np.ndarray, np.ndarray]:
    """Its pixels, and which of them lie well within what was imaged."""
    step = max(1, max(frame.pixels.shape) // 1024)
    middle = tuple(slice((count - count // step) // 2, (count + count // step) // 2) for count in frame.pixels.shape)
    shape = working_shape(frame.pixels[middle].shape, um_per_pixel)
    pixels, imaged = (resized(values[middle], shape) for values in (frame.pixels.astype(np.float32), frame.imaged))
    return pixels, imaged if imaged.all() else ndimage.minimum_filter(imaged, 21)


def _sharpness(pixels: np.ndarray, imaged: np.ndarray) -> float:
    """The finest detail against coarser, in the direction that has least."""
    steps = [[np.abs(pixels - np.roll(pixels, far, axis))[imaged].mean() for far in (1, 5)] for axis in (0, 1)]
    return float(min((near + 0.3) / (far + 0.3) for near, far in steps))


def _cells(pixels: np.ndarray, imaged: np.ndarray) -> float:
    """Detail of a cell's size against the finest."""
    fine, coarse = ndimage.gaussian_filter(pixels, 1.2), ndimage.gaussian_filter(pixels, 8, truncate=2.5)
    cells, grain = (np.percentile(np.abs(detail[imaged][::3]), 90) for detail in (fine - coarse, pixels - fine))
    return float(cells / (grain + 1))


@dataclass(frozen=True)
class Place:
    """What a frame shows, in a form that is quick to compare."""

    spectrum: np.ndarray
    shape: tuple[int, ...]


def place_of(view: View) -> Place:
    contrast = np.ascontiguousarray(view.way.undo(view.contrast)[:FRAME_PX, :FRAME_PX])
    small = np.asarray(Image.fromarray(contrast).reduce(_SMALL))
    # Flattened, so that two bright fibres that happen to run alike do not decide it.
    small = np.tanh(3 * (small - ndimage.uniform_filter(small, 7)))
    return Place(scipy.fft.rfft2((small - small.mean()) / (small.std() + 1e-3), (_CANVAS, _CANVAS)), small.shape)


class Places:
    """The latest frames of one eye that count, to tell whether another shows the same place."""

    def __init__(self) -> None:
        self._known: deque[tuple[str, Place]] = deque(maxlen=_MOST_PLACES)

    def overlapped_by(self, name: str, place: Place) -> str | None:
        """The earlier frame that it shares over a fifth with. If there is none, it joins them."""
        for other, known in self._known:
            if place.shape == known.shape and _likeness(place, known) > _SAME_PLACE:
                return other
        self._known.append((name, place))
        return None


def _likeness(first: Place, second: Place) -> float:
    """The highest correlation at any shift that leaves enough in common."""
    return float((scipy.fft.irfft2(first.spectrum * second.spectrum.conj()) * _weights(first.shape)).max())


@lru_cache(4)
def _weights(shape: tuple[int, ...]) -> np.ndarray:
    shifts = np.abs(np.fft.fftfreq(_CANVAS, 1 / _CANVAS)).astype(np.float32)
    shared = np.outer(*(np.maximum(count - shifts, 0) for count in shape))
    return np.asarray((shared > _MOST_OVERLAP * np.prod(shape)) / np.maximum(shared, 1))
