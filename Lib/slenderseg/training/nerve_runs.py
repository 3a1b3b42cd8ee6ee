"""From a folder of labelled frames and settings to a trained NerveFormer."""

from pathlib import Path

import numpy as np

from slenderseg.errors import InputError
from slenderseg.io.frames import read_frame
from slenderseg.nerves.thinning import thinned
from slenderseg.progress import Progress
from slenderseg.requirements import FOR_TRAINING
from slenderseg.training.nerve_datasets import FrameCase, find_frame_cases, read_label
from slenderseg.training.nerve_samples import LabelledFrame, labelled_frame
from slenderseg.training.settings import TrainingSettings, check_settings

SIMULATED = Path("simulated")
"""In place of a folder: train on simulated frames alone."""


def run_nerve_training(data: Path, run: Path, settings: TrainingSettings, progress: Progress) -> Path:
    check_settings(settings)
    if settings.implants:
        raise InputError("Only cartilage training takes --implants. Leave it out.")
    if set(settings.without) - {"tda", "tea"} or ((settings.without or settings.encoder) and settings.start_from):
        raise InputError("Only tda and tea can be left out, and only a new network can lack them or take an encoder.")
    if data == SIMULATED and not settings.phantoms:
        raise InputError("Say how many frames to simulate, with --phantoms.")
    cases = [] if data == SIMULATED else find_frame_cases(data)
    held_out = held_out_people(cases, settings)
    try:
        from slenderseg.training.nerve_trainer import train_nerves
    except ModuleNotFoundError as error:
        raise InputError(f"Training needs {error.name}. Install with pip: {' '.join(FOR_TRAINING)}") from error
    taught, kept_back = list[LabelledFrame](), list[LabelledFrame]()
    for done, case in enumerate(cases):
        progress("Reading frames", done / len(cases))
        frame = read_frame(case.image)
        labelled = labelled_frame(frame.pixels, thinned(read_label(case.label, frame)), frame.imaged)
        (kept_back if case.person in held_out else taught).append(labelled)
    people = {"people": sorted({case.person for case in cases} - set(held_out)), "held_out": held_out}
    return train_nerves(taught, kept_back, people, run, settings, progress)


def held_out_people(cases: list[FrameCase], settings: TrainingSettings) -> list[str]:
    """Those asked for and a data set's own test split; or else one person in five. Never some of a person's frames."""
    people = sorted({case.person for case in cases})
    if unknown := [name for name in settings.validate if name not in people]:
        raise InputError(f"There is no person {unknown[0]} to hold out. The people are {', '.join(people)}.")
    chosen = {*settings.validate, *(case.person for case in cases if case.is_set_aside)}
    chosen = chosen or set(np.random.default_rng(settings.seed).permutation(people)[: len(people) // 5].tolist())
    if people and chosen >= set(people):
        raise InputError("Everybody is held out. Leave at least one person to train on.")
    return sorted(chosen)
