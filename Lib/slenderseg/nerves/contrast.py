"""A frame as the network sees it: free of the light's level, gain and unevenness."""

import numpy as np
from PIL import Image
from scipy import ndimage

_BLOCK = 4


def local_contrast(pixels: np.ndarray, imaged: np.ndarray | None = None) -> np.ndarray:
    """Brightness above the surroundings, in units of their variation. 0 where nothing was imaged."""
    weights = np.ones(pixels.shape, np.float32) if imaged is None else imaged.astype(np.float32)
    detail = (pixels - broad_mean(pixels, weights, 10)) * weights
    return np.arcsinh(detail / (broad_mean(np.abs(detail), weights, 24) + 1.0) / 2).astype(np.float32)


def broad_mean(values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """A weighted Gaussian mean, worked out on small blocks."""

    def blurred(array: np.ndarray) -> np.ndarray:
        blocks = Image.fromarray(array.astype(np.float32)).reduce(_BLOCK)
        return ndimage.gaussian_filter(np.asarray(blocks), sigma / _BLOCK, mode="nearest")

    is_even = weights.min() == 1
    means = Image.fromarray(
        blurred(values) if is_even else blurred(values * weights) / np.maximum(blurred(weights), 1e-6)
    )
    height, width = values.shape
    return np.asarray(means.resize((width, height), Image.Resampling.BILINEAR, (0, 0, width / _BLOCK, height / _BLOCK)))
