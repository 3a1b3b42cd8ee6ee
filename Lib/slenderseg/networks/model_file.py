"""A model is one safetensors file, with everything else about it as JSON in the metadata."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from slenderseg.errors import InputError
from slenderseg.networks.presets import Architecture, Preprocessing
from slenderseg.networks.tgdm import TGDM

FORMAT_VERSION = 1
DEFAULT_CARTILAGE_MODEL = Path(__file__).parents[1] / "weights" / "cartilage.safetensors"


@dataclass(frozen=True)
class Model:
    network: TGDM
    training: dict[str, Any]
    """What it was trained on, and how."""
    sha256: str


def save_model(path: Path, network: TGDM, training: dict[str, Any]) -> None:
    psm = network.segmenter.psm
    template = [line[:count] for line, count in zip(psm.template.tolist(), network.segmenter.counts, strict=True)]
    metadata = {
        "format_version": FORMAT_VERSION,
        "network": "TGDM",
        "architecture": asdict(network.architecture),
        "preprocessing": asdict(network.preprocessing),
        "landmark_template": [[[round(value, 4) for value in point] for point in line] for line in template],
        "training": training,
    }
    tensors = {name: tensor.detach().cpu().half().contiguous() for name, tensor in network.state_dict().items()}
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(save(tensors, {key: json.dumps(value) for key, value in metadata.items()}))
    partial.replace(path)


def load_model(path: Path | None = None) -> Model:
    path = path or DEFAULT_CARTILAGE_MODEL
    try:
        with safe_open(path, "pt") as file:
            metadata = {key: json.loads(value) for key, value in (file.metadata() or {}).items()}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was made by a newer SlenderSeg. Update SlenderSeg to use it.")
        network = TGDM(
            Architecture(**_with_tuples(metadata["architecture"])),
            Preprocessing(**_with_tuples(metadata["preprocessing"])),
        )
        network.load_state_dict(tensors)
        training = metadata["training"]
    except InputError:
        raise
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        cause = repr(error).partition("\\n")[0][:120]
        raise InputError(
            f"{path} cannot be read as a cartilage model ({cause}). Give the model.safetensors of a training run."
        ) from error
    network.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    return Model(network, training, hashlib.sha256(path.read_bytes()).hexdigest())


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
