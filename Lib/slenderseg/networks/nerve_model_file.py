"""A NerveFormer as one safetensors file."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from slenderseg.nerves.scale import HRT_UM_PER_PIXEL
from slenderseg.networks.nerveformer import NerveArchitecture, NerveFormer
from slenderseg.networks.weights_file import WEIGHTS, Model, read_model, write_model

DEFAULT_NERVE_MODEL = WEIGHTS / "nerves.safetensors"


def save_nerve_model(path: Path, network: NerveFormer, training: dict[str, Any]) -> None:
    metadata = {
        "architecture": asdict(network.architecture),
        "preprocessing": {"input": "local contrast", "um_per_pixel": HRT_UM_PER_PIXEL},
        "training": training,
    }
    write_model(path, network, metadata)


def load_nerve_model(path: Path | None = None) -> Model[NerveFormer]:
    def build(metadata: dict[str, Any]) -> NerveFormer:
        return NerveFormer(NerveArchitecture(**metadata["architecture"]))

    model = read_model(path or DEFAULT_NERVE_MODEL, NerveFormer, "nerve", build)
    model.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return model
