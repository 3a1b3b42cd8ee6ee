"""Masks thinned to lines of one pixel. Slicer has no scikit-image, and ITK's thinning is too slow for a study."""

from functools import cache

import numpy as np

_RING = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
_BORDER = 6


@cache
def _removable() -> np.ndarray:
    """For each of 256 neighbourhoods, in the two passes of Guo and Hall (1989)."""
    x = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool).T
    odd, even, following = x[0::2], x[1::2], np.roll(x[0::2], -1, axis=0)
    is_simple = (~odd & (even | following)).sum(axis=0) == 1
    count = np.minimum((odd | even).sum(axis=0), (even | following).sum(axis=0))
    first, second = (x[1] | x[2] | ~x[7]) & x[0], (x[5] | x[6] | ~x[3]) & x[4]
    return is_simple & (count >= 2) & (count <= 3) & ~np.stack([first, second])


def thinned(mask: np.ndarray) -> np.ndarray:
    """A line that leaves the picture is kept right to the edge."""
    padded = np.pad(np.pad(mask.astype(bool), _BORDER, mode="edge"), 1)
    flat, steps = padded.reshape(-1), [row * padded.shape[1] + column for row, column in _RING]
    left, before = np.flatnonzero(flat), -1
    while len(left) != before:
        before = len(left)
        for table in _removable():
            gone = table[sum(flat[left + step].astype(np.uint8) << bit for bit, step in enumerate(steps))]
            flat[left[gone]] = False
            left = left[~gone]
    return padded[_BORDER + 1 : -_BORDER - 1, _BORDER + 1 : -_BORDER - 1]
