"""One way up for a frame, chosen from its content, so that turning or flipping the file changes no result."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Orientation:
    flipped: tuple[int, ...]
    is_transposed: bool

    def apply(self, values: np.ndarray) -> np.ndarray:
        flipped = np.flip(values, self.flipped)
        return np.ascontiguousarray(flipped.T if self.is_transposed else flipped)

    def undo(self, values: np.ndarray) -> np.ndarray:
        return np.flip(values.T if self.is_transposed else values, self.flipped)

    def undo_points(self, points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """For (row, column) points. `shape` is that of the frame as it was."""
        points = points[:, ::-1] if self.is_transposed else points
        return np.where([axis in self.flipped for axis in (0, 1)], np.subtract(shape, 1) - points, points)


def orientation_of(pixels: np.ndarray) -> Orientation:
    """The way that the fibres run decides all but a half turn, since a small shift hardly changes that.

    The sums are of whole numbers, so rounding decides nothing.
    """
    values = pixels.astype(np.int16)
    down, across = values[4:, 2:-2] - values[:-4, 2:-2], values[2:-2, 4:] - values[2:-2, :-4]
    downs, acrosses, slant = (
        np.einsum("ij,ij", *pair, dtype=np.int64) for pair in ((down, down), (across, across), (down, across))
    )
    leading = int(downs < acrosses)
    sums, count = pixels.sum(axis=1 - leading, dtype=np.int64), pixels.shape[leading]
    is_turned = sums @ (2 * np.arange(count) - count + 1) < 0
    flips = {leading: is_turned, 1 - leading: is_turned != (slant < 0)}
    return Orientation(tuple(axis for axis in (0, 1) if flips[axis]), bool(leading))
