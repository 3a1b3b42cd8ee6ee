"""A model is one safetensors file, with everything else about it as JSON in the metadata."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from slenderseg.errors import InputError
from slenderseg.io.folders import bytes_writer, write_whole

FORMAT_VERSION = 2
WEIGHTS = Path(__file__).parents[1] / "weights"
Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class Model(Generic[Network]):
    network: Network
    training: dict[str, Any]
    """What it was trained on, and how."""
    sha256: str


def write_model(path: Path, network: nn.Module, metadata: dict[str, Any]) -> None:
    metadata = {"format_version": FORMAT_VERSION, "network": type(network).__name__} | metadata
    tensors = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).detach().cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    write_whole(path, bytes_writer(save(tensors, {key: json.dumps(value) for key, value in metadata.items()})))


def read_model(
    path: Path, kind: type[Network], task: str, build: Callable[[dict[str, Any]], Network]
) -> Model[Network]:
    try:
        with safe_open(path, "pt") as file:
            metadata = {key: json.loads(value) for key, value in (file.metadata() or {}).items()}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was made by a newer SlenderSeg. Update SlenderSeg to use it.")
        if metadata["network"] != kind.__name__:
            raise InputError(f"{path} holds a {metadata['network']}, which is no {task} model. Choose another.")
        network = build(_with_tuples(metadata))
        network.load_state_dict(tensors)
        training = metadata["training"]
    except InputError:
        raise
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        cause = repr(error).partition("\\n")[0][:120]
        raise InputError(
            f"{path} cannot be read as a {task} model ({cause}). Give the model.safetensors of a training run."
        ) from error
    return Model(network, training, hashlib.sha256(path.read_bytes()).hexdigest())


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
