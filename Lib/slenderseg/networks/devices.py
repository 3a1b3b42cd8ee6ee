"""Choosing where the networks run."""

import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch
from torch.nn import functional as F

from slenderseg.errors import InputError

OUT_OF_MEMORY = "The GPU ran out of memory, so the CPU did the work."


@dataclass(frozen=True)
class DeviceChoice:
    device: torch.device
    fallback_reason: str | None = None
    """Why a GPU that is present is not used."""


def choose_device(wanted: str = "auto", local_rank: int = 0) -> DeviceChoice:
    """Ranks on one machine take its GPUs in turn."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", wanted):
        raise InputError(f"{wanted!r} is not a device. Give auto, cpu, cuda or cuda:N.")
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return DeviceChoice(torch.device("cpu"))
    gpu = torch.device("cuda" if wanted == "auto" else wanted)
    if local_rank and gpu.index is None:
        gpu = torch.device("cuda", local_rank % max(torch.cuda.device_count(), 1))
    fault = kernel_fault(gpu)
    if fault is None:
        return DeviceChoice(gpu)
    if wanted != "auto":
        raise InputError(f"{wanted} cannot be used ({fault}). Choose the device cpu, or install a torch that fits it.")
    return DeviceChoice(torch.device("cpu"), f"The GPU cannot be used ({fault}), so the CPU did the work.")


def kernel_fault(device: torch.device) -> str | None:
    """Run a real convolution: CUDA can be "available" on a card that this torch has no code for."""
    try:
        ones = torch.ones(1, 1, 3, 3, 3, device=device)
        total = F.conv3d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0]
    return None if total == 27 else f"a convolution gave {total} for 27"


def is_out_of_memory(error: RuntimeError) -> bool:
    """cuDNN and cuBLAS report it in words of their own."""
    return bool(re.search("out of memory|ALLOC_FAILED|unable to find an engine", str(error), re.IGNORECASE))


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """For a network's layers on a GPU. Coordinates stay outside it: half precision would round them."""
    return torch.autocast("cuda", torch.float16) if device.type == "cuda" else nullcontext()


def fastest_precision(device: torch.device) -> AbstractContextManager[object]:
    """Also on a CPU that has bfloat16 instructions."""
    is_fast_cpu = device.type == "cpu" and has_fast_bfloat16(device)
    return torch.autocast("cpu", torch.bfloat16) if is_fast_cpu else mixed_precision(device)


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())
