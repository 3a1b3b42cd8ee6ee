"""Reasons to leave a frame out of the means."""

import numpy as np
import scipy
from PIL import Image
from scipy import ndimage

from slenderseg.io.frames import Frame
from slenderseg.nerves.contrast import local_contrast
from slenderseg.nerves.morphometry import NerveMeasures
from slenderseg.nerves.scale import FRAME_PX, resized, working_shape

BLANK, BLURRED, OTHER_LAYER, OVERLAPS = "blank", "blurred", "other layer", "overlaps"
_LEAST_SHARPNESS = 0.38
_MOST_CELLS = 1.15
_FEW_NERVES_CNFL = 5.0
_WIDEST_UM = 7.5
_MOST_OVERLAP = 0.2
_SAME_PLACE = 0.145
_SMALL = 3
_CANVAS = 2 * FRAME_PX // _SMALL


def faults_of(frame: Frame, measures: NerveMeasures, um_per_pixel: float) -> tuple[str, ...]:
    """Having no nerves is no fault: leaving such frames out would hide the worst neuropathy."""
    if not frame.imaged.any() or np.ptp(frame.pixels[frame.imaged]) == 0:
        return (BLANK,)
    sharpness, cells = textures(frame, um_per_pixel)
    is_blurred = sharpness < _LEAST_SHARPNESS or measures.width_um > _WIDEST_UM
    return (BLURRED,) if is_blurred else (OTHER_LAYER,) * (cells > _MOST_CELLS and measures.cnfl < _FEW_NERVES_CNFL)


def textures(frame: Frame, um_per_pixel: float) -> tuple[float, float]:
    """The finest detail against coarser, in the direction that has least; and detail of a cell's size against fine."""
    step = max(1, max(frame.pixels.shape) // 1024)
    middle = tuple(slice((count - count // step) // 2, (count + count // step) // 2) for count in frame.pixels.shape)
    shape = working_shape(frame.pixels[middle].shape, um_per_pixel)
    pixels, imaged = (resized(values[middle], shape) for values in (frame.pixels.astype(np.float32), frame.imaged))
    imaged = ndimage.minimum_filter(imaged, 21)
    if imaged.sum() < 100:
        return 1.0, 0.0

    def typical(detail: np.ndarray, percentile: float) -> float:
        return float(np.percentile(np.abs(detail[imaged][::3]), percentile))

    steps = [[pixels - np.roll(pixels, far, axis) for far in (1, 5)] for axis in (0, 1)]
    sharpness = min((np.abs(near[imaged]).mean() + 0.3) / (np.abs(far[imaged]).mean() + 0.3) for near, far in steps)
    fine, coarse = ndimage.gaussian_filter(pixels, 1.2), ndimage.gaussian_filter(pixels, 8, truncate=2.5)
    return float(sharpness), typical(fine - coarse, 90) / (typical(pixels - fine, 90) + 1)


class Places:
    """The frames of one eye that count, to tell whether another shows the same place."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[np.ndarray, tuple[int, ...]]] = {}

    def overlapped_by(self, name: str, frame: Frame, um_per_pixel: float) -> str | None:
        """The earlier frame that it shares over a fifth with. If there is none, it joins them."""
        spectrum, shape = place = _spectrum(frame, um_per_pixel)
        for other, (known, known_shape) in self._known.items():
            if likeness(spectrum, known, shape) > _SAME_PLACE and shape == known_shape:
                return other
        self._known[name] = place
        return None


def likeness(first: np.ndarray, second: np.ndarray, shape: tuple[int, ...]) -> float:
    """The highest correlation at any shift that leaves enough in common."""
    shifts = np.abs(np.fft.fftfreq(_CANVAS, 1 / _CANVAS)).astype(np.float32)
    shared = np.outer(*(np.maximum(count - shifts, 0) for count in shape))
    is_enough = shared > _MOST_OVERLAP * np.prod(shape)
    return float((scipy.fft.irfft2(first * second.conj())[is_enough] / shared[is_enough]).max())


def _spectrum(frame: Frame, um_per_pixel: float) -> tuple[np.ndarray, tuple[int, ...]]:
    shape = working_shape(frame.pixels.shape, um_per_pixel)
    contrast = local_contrast(resized(frame.pixels, shape), resized(frame.imaged, shape))[:FRAME_PX, :FRAME_PX]
    small = np.asarray(Image.fromarray(contrast).reduce(_SMALL))
    # Flattened, so that two bright fibres that happen to run alike do not decide it.
    small = np.tanh(3 * (small - ndimage.uniform_filter(small, 7)))
    return scipy.fft.rfft2((small - small.mean()) / (small.std() + 1e-3), (_CANVAS, _CANVAS)), small.shape
