"""Segment frames on the best device that works, and say when that was not the GPU."""

from pathlib import Path

import numpy as np
import torch

from slenderseg.io.frames import Frame
from slenderseg.networks.devices import choose_device
from slenderseg.networks.nerve_inference import segment_nerves
from slenderseg.networks.nerve_model_file import load_nerve_model


class NerveSegmenter:
    def __init__(self, model: Path | None, wanted_device: str, um_per_pixel: float) -> None:
        choice, self.model, self._um_per_pixel = choose_device(wanted_device), load_nerve_model(model), um_per_pixel
        self.device, self.fallback_reason = choice.device, choice.fallback_reason

    @property
    def caution(self) -> str | None:
        if self.model.training.get("frames") or self.model.training.get("started_from"):
            return None
        return "This model was trained on simulated frames. Check the overlays; values differ between tools."

    def __call__(self, frame: Frame) -> np.ndarray:
        try:
            return segment_nerves(frame, self.model.network, self.device, self._um_per_pixel)
        except torch.cuda.OutOfMemoryError:
            self.device = torch.device("cpu")
            self.fallback_reason = "The GPU ran out of memory, so the CPU did the work."
            return segment_nerves(frame, self.model.network, self.device, self._um_per_pixel)
