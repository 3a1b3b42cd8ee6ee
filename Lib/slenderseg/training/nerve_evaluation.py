"""SEN, FDR, Dice and AUC of a result's centerlines against labels."""

from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from slenderseg.errors import InputError
from slenderseg.io.frames import frame_of, read_grey
from slenderseg.nerves.listing import CENTERLINE, pictures_in
from slenderseg.nerves.scoring import NerveScore, score_frame
from slenderseg.progress import Progress
from slenderseg.training.nerve_datasets import find_frame_cases, read_label


@dataclass(frozen=True)
class NerveEvaluation:
    scores: dict[str, NerveScore]
    mean: NerveScore
    unpredicted: int
    """How many labelled frames have no prediction, as when only the held-out people were run."""


def evaluate_nerves(predictions: Path, truth: Path, progress: Progress) -> NerveEvaluation:
    found, labels = _masks_in(predictions), _labels_in(truth)
    if predictions.is_file() and truth.is_file():
        found = {truth.stem: [predictions]}
    pairs = {}
    for label, name in labels.items():
        candidates = found.get(name, [])
        if len(candidates) > 1 or (candidates and name in pairs):
            raise InputError(f"Several frames are named {name}. Evaluate their folders one at a time.")
        if candidates:
            pairs[name] = candidates[0], label
    if not pairs:
        raise InputError(f"No frame in {predictions} has a label of the same name in {truth}. Check both paths.")
    scores = {}
    for done, (name, (prediction, label)) in enumerate(pairs.items()):
        progress("Scoring", done / len(pairs))
        frame = frame_of(read_grey(prediction))
        scores[name] = score_frame(read_label(prediction, frame), read_label(label, frame))
    mean = NerveScore(*np.mean([astuple(score) for score in scores.values()], axis=0).tolist())
    return NerveEvaluation(scores, mean, len(labels) - len(pairs))


def _masks_in(path: Path) -> dict[str, list[Path]]:
    """A result's centerlines, or else any pictures, by their frame's name."""
    masks: dict[str, list[Path]] = {}
    for mask in [path] if path.is_file() else sorted(path.rglob(f"[!.]*{CENTERLINE}")) or pictures_in(path):
        masks.setdefault(mask.stem.removesuffix(".centerline"), []).append(mask)
    return masks


def _labels_in(truth: Path) -> dict[Path, str]:
    if truth.is_file():
        return {truth: truth.stem}
    names = {path.name for path in truth.rglob("*")}
    if "annotations" in names or any(name.endswith(("_orig", "_images", ".label.png")) for name in names):
        return {case.label: case.image.stem for case in find_frame_cases(truth)}
    return {path: name for name, paths in _masks_in(truth).items() for path in paths}
