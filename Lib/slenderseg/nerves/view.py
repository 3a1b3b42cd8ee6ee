"""A frame as it is worked on: one way up, at the HRT-III's scale."""

from functools import cached_property

import numpy as np

from slenderseg.io.frames import Frame
from slenderseg.nerves.contrast import local_contrast
from slenderseg.nerves.orientation import orientation_of
from slenderseg.nerves.scale import resized, working_shape


class View:
    def __init__(self, frame: Frame, um_per_pixel: float) -> None:
        self.frame, self.um_per_pixel, self.way = frame, um_per_pixel, orientation_of(frame.pixels)
        self.pixels, self.imaged = self.from_frame(frame.pixels), self.from_frame(frame.imaged)

    @cached_property
    def contrast(self) -> np.ndarray:
        return local_contrast(self.pixels, self.imaged)

    def from_frame(self, values: np.ndarray) -> np.ndarray:
        turned = self.way.apply(values)
        return resized(turned, working_shape(turned.shape, self.um_per_pixel))

    def to_frame(self, mask: np.ndarray) -> np.ndarray:
        shape = self.frame.pixels.shape
        return self.way.undo(resized(mask, shape[::-1] if self.way.is_transposed else shape))
