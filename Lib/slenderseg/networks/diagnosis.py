"""What is installed, and whether it works."""

import platform
from dataclasses import dataclass
from importlib.util import find_spec

from slenderseg.errors import InputError
from slenderseg.requirements import FOR_DICOM_SEG, FOR_INFERENCE, FOR_PLANNING, FOR_TRAINING, installed_version
from slenderseg.version import VERSION


@dataclass(frozen=True)
class Diagnosis:
    versions: dict[str, str | None]
    """None for a package that is not installed."""
    device: str | None
    model_sha256: dict[str, str]
    notes: tuple[str, ...]
    faults: tuple[str, ...]
    """Empty when a scan can be segmented here."""


def diagnose() -> Diagnosis:
    versions: dict[str, str | None] = {"slenderseg": VERSION, "python": platform.python_version()}
    versions |= {
        name: installed_version(name) for name in (*FOR_INFERENCE, *FOR_PLANNING, *FOR_DICOM_SEG, *FOR_TRAINING)
    }
    faults = [f"{name} is missing. Install it with pip." for name in FOR_INFERENCE if not versions[name]]
    notes = [f"Training needs {name}, from the train extra." for name in FOR_TRAINING if not versions[name]]
    notes += [f"Planning needs {name}. Install it with pip." for name in FOR_PLANNING if not find_spec(name)]
    device, models = None, {}
    try:
        from slenderseg.networks.devices import choose_device, kernel_fault
        from slenderseg.networks.model_file import load_model
        from slenderseg.networks.nerve_model_file import load_nerve_model

        choice = choose_device()
        device = str(choice.device)
        notes += filter(None, [choice.fallback_reason])
        if fault := kernel_fault(choice.device):
            faults.append(f"torch cannot run a convolution ({fault}). Install torch again.")
        models["cartilage"] = load_model().sha256
        models["nerves"] = load_nerve_model().sha256
    except (ImportError, OSError, InputError) as error:
        faults.append(f"The network cannot be loaded: {error}")
    return Diagnosis(versions, device, models, tuple(notes), tuple(faults))
