"""From a data folder and settings to packs and a trained model."""

from pathlib import Path

from slenderseg.errors import InputError
from slenderseg.networks.devices import choose_device
from slenderseg.networks.model_file import load_model
from slenderseg.networks.presets import PRESETS
from slenderseg.progress import Progress
from slenderseg.requirements import FOR_TRAINING
from slenderseg.training.packs import packs_in
from slenderseg.training.settings import TrainingSettings, check_settings


def run_training(data: Path, run: Path, settings: TrainingSettings, pack_only: bool, progress: Progress) -> Path:
    check_settings(settings)
    if settings.without or settings.encoder:
        raise InputError("Only NerveFormer takes --without and --encoder. Leave them out.")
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


def _check_held_out(settings: TrainingSettings, names: list[str], data: Path) -> None:
    if unknown := [name for name in settings.validate if name not in names]:
        raise InputError(f"{data} has no case {unknown[0]} to hold out. Its cases are {', '.join(names)}.")
    if set(names) <= set(settings.validate):
        raise InputError("Every case is held out. Leave at least one to train on.")
