"""Segment on the best device that works, and say when that was not the GPU."""

from dataclasses import replace

import SimpleITK as sitk
import torch

from slenderseg.cartilage.label_files import Segmentation
from slenderseg.networks.cartilage_inference import segment_cartilages
from slenderseg.networks.devices import choose_device
from slenderseg.networks.tgdm import TGDM


def segment_on_best_device(ct: sitk.Image, network: TGDM, wanted: str) -> tuple[Segmentation, str]:
    """The segmentation, and the device that made it."""
    choice = choose_device(wanted)
    device, reason = choice.device, choice.fallback_reason
    try:
        segmented = segment_cartilages(ct, network, device)
    except torch.cuda.OutOfMemoryError:
        device, reason = torch.device("cpu"), "The GPU ran out of memory, so the CPU did the work."
        segmented = segment_cartilages(ct, network, device)
    return replace(segmented.segmentation, warnings=(reason,) if reason else ()), str(device)
