"""Between numpy and torch, by DLPack: torch 2.2 beside numpy 2, as in Slicer on macOS, has no other way."""

import numpy as np
import torch
from torch import Tensor


def as_tensor(array: np.ndarray, device: torch.device | None = None) -> Tensor:
    values = np.array(array, np.float32 if array.dtype == np.float64 else None, order="C")
    return torch.from_dlpack(values).to(device)


def as_array(tensor: Tensor) -> np.ndarray:
    return np.from_dlpack(tensor.detach().cpu().contiguous())
