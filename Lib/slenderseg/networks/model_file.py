"""A TGDM as one safetensors file."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from slenderseg.networks.presets import Architecture, Preprocessing
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.weights_file import WEIGHTS, Model, read_model, write_model

DEFAULT_CARTILAGE_MODEL = WEIGHTS / "cartilage.safetensors"


def save_model(path: Path, network: TGDM, training: dict[str, Any]) -> None:
    psm = network.segmenter.psm
    template = [line[:count] for line, count in zip(psm.template.tolist(), network.segmenter.counts, strict=True)]
    metadata = {
        "architecture": asdict(network.architecture),
        "preprocessing": asdict(network.preprocessing),
        "landmark_template": [[[round(value, 4) for value in point] for point in line] for line in template],
        "training": training,
    }
    write_model(path, network, metadata)


def load_model(path: Path | None = None) -> Model[TGDM]:
    def build(metadata: dict[str, Any]) -> TGDM:
        return TGDM(Architecture(**metadata["architecture"]), Preprocessing(**metadata["preprocessing"]))

    model = read_model(path or DEFAULT_CARTILAGE_MODEL, TGDM, "cartilage", build)
    model.network.to(memory_format=torch.channels_last_3d).eval()  # type: ignore[call-overload]
    return model
