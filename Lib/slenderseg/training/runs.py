"""From a data folder and settings to packs and a trained model."""

from pathlib import Path

from slenderseg.errors import InputError
from slenderseg.networks.devices import choose_device
from slenderseg.networks.model_file import load_model
from slenderseg.networks.presets import PRESETS
from slenderseg.progress import Progress
from slenderseg.requirements import FOR_TRAINING
from slenderseg.training.packs import packs_in
from slenderseg.training.settings import TrainingSettings


def run_training(data: Path, run: Path, settings: TrainingSettings, pack_only: bool, progress: Progress) -> Path:
    _check(settings)
    choose_device(settings.device)
    parent = settings.start_from
    preprocessing = load_model(parent).network.preprocessing if parent else PRESETS[settings.preset][1]
    paths, folder = packs_in(data), run / "packs"
    # Packing needs SimpleITK and training needs Lightning; a machine that does only one need not have the other.
    if paths:
        _check_held_out(settings, list(paths), data)
    else:
        from slenderseg.training.datasets import find_cases
        from slenderseg.training.preparing import pack_cases

        cases = find_cases(data)
        _check_held_out(settings, list(cases), data)
        paths = pack_cases(cases, folder, preprocessing, progress)
    if settings.phantoms:
        from slenderseg.training.preparing import pack_phantoms

        paths |= pack_phantoms(settings.phantoms, folder, preprocessing)
    if pack_only:
        return next(iter(paths.values())).parent
    try:
        from slenderseg.training.trainer import train_on_packs
    except ModuleNotFoundError as error:
        raise InputError(f"Training needs {error.name}. Install with pip: {' '.join(FOR_TRAINING)}") from error
    return train_on_packs(dict(sorted(paths.items())), run, settings, progress)


def _check(settings: TrainingSettings) -> None:
    if settings.preset not in PRESETS:
        raise InputError(f"{settings.preset!r} is not a preset. Give {' or '.join(PRESETS)}.")
    lowest = {"steps": 1, "batch_size": 1, "checkpoint_every": 1, "seed": 0, "workers": 0, "phantoms": 0}
    for name, least in (lowest | {"locator_steps": 0 if settings.start_from else 1}).items():
        if (value := getattr(settings, name)) is not None and value < least:
            raise InputError(f"{name.replace('_', ' ').capitalize()} cannot be {value}. Give {least} or more.")
    if settings.learning_rate is not None and not 0 < settings.learning_rate < 1:
        raise InputError(f"The learning rate cannot be {settings.learning_rate}. Give one between 0 and 1.")


def _check_held_out(settings: TrainingSettings, names: list[str], data: Path) -> None:
    if unknown := [name for name in settings.validate if name not in names]:
        raise InputError(f"{data} has no case {unknown[0]} to hold out. Its cases are {', '.join(names)}.")
    if set(names) <= set(settings.validate):
        raise InputError("Every case is held out. Leave at least one to train on.")
