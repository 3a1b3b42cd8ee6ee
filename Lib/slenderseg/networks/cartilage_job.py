"""Segment on the best device that works, and say when that was not the GPU."""

from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk
import torch

from slenderseg.cartilage.label_files import Segmentation
from slenderseg.networks.cartilage_inference import segment_cartilages
from slenderseg.networks.devices import OUT_OF_MEMORY, choose_device, is_out_of_memory
from slenderseg.networks.model_file import load_model


class CartilageSegmenter:
    def __init__(self, path: Path | None, wanted_device: str, local_rank: int = 0) -> None:
        self.model, self._choice = load_model(path), choose_device(wanted_device, local_rank)

    def __call__(self, ct: sitk.Image) -> tuple[Segmentation, str]:
        """The segmentation, and the device that made it. The next scan tries the GPU again."""
        device, reason, segmented = self._choice.device, self._choice.fallback_reason, None
        try:
            segmented = segment_cartilages(ct, self.model.network, device)
        except RuntimeError as error:
            if device.type == "cpu" or not is_out_of_memory(error):
                raise
        if segmented is None:
            # Out here the error has gone, and with it the tensors that it held.
            device, reason = torch.device("cpu"), OUT_OF_MEMORY
            segmented = segment_cartilages(ct, self.model.network, device)
        return replace(segmented.segmentation, warnings=(reason,) if reason else ()), str(device)
