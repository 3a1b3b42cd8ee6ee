"""DSC and NSD for each cartilage, at the truth's own resolution."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree

from slenderseg.cartilage.anatomy import IGNORED, NAMES
from slenderseg.cartilage.label_files import read_segmentation
from slenderseg.cartilage.solid import Solid, solids_of
from slenderseg.errors import InputError
from slenderseg.io.geometry import index_to_world, labels_on_grid, like, world_to_index
from slenderseg.progress import Progress
from slenderseg.training.datasets import find_labels, read_truth

TOLERANCE_MM = 1.0
CONVENTIONS = ("present", "authors")


@dataclass(frozen=True)
class Score:
    case: str
    cartilage: str
    dsc: float
    nsd: float | None


@dataclass(frozen=True)
class Evaluation:
    scores: tuple[Score, ...]
    mean_dsc: float
    """The mean of each case's mean."""
    mean_nsd: float


def evaluate_folders(predictions: Path, truth: Path, convention: str, progress: Progress) -> Evaluation:
    if convention not in CONVENTIONS:
        raise InputError(f"{convention!r} is not a convention. Give {' or '.join(CONVENTIONS)}.")
    predicted, true = find_labels(predictions), find_labels(truth)
    predicted = {name if name in true else name.removesuffix("_0000"): path for name, path in predicted.items()}
    if len(predicted) == len(true) == 1:
        predicted = dict(zip(true, predicted.values(), strict=True))
    if missing := [name for name in true if name not in predicted]:
        raise InputError(
            f"{predictions} has no prediction for {', '.join(missing)}. Add it, or take it out of {truth}."
        )
    cases = []
    for done, (name, path) in enumerate(true.items()):
        progress("Scoring", done / len(true))
        cases.append(score_case(name, read_segmentation(predicted[name]).labels, read_truth(path), convention))
    nsds = [[score.nsd for score in case if score.nsd is not None] for case in cases]
    if not any(nsds):
        raise InputError(f"Neither {predictions} nor {truth} holds a cartilage. Check both paths.")
    return Evaluation(
        tuple(score for case in cases for score in case),
        float(np.mean([np.mean([score.dsc for score in case]) for case in cases if case])),
        float(np.mean([np.mean(case) for case in nsds if case])),
    )


def score_case(case: str, prediction: sitk.Image, truth: sitk.Image, convention: str = "present") -> list[Score]:
    """The authors' convention also scores the background, and gives DSC 1 to a cartilage that both lack."""
    truth = _covering(truth, prediction)
    true = sitk.GetArrayViewFromImage(truth)
    counted = true != IGNORED
    predicted = sitk.GetArrayFromImage(labels_on_grid(prediction, truth)) * counted
    either = counted & ((predicted > 0) | (true > 0))
    pairs = np.bincount(predicted[either].astype(int) * 256 + true[either], minlength=256**2).reshape(256, 256)
    pairs[0, 0] = counted.sum() - either.sum()
    sizes = pairs.sum(axis=0) + pairs.sum(axis=1)
    ours, theirs = solids_of(like(predicted, truth)), solids_of(truth)
    scores = []
    for label, name in enumerate(("background", *NAMES)):
        if convention == "authors" or (label and sizes[label]):
            dsc = float(2 * pairs[label, label] / sizes[label]) if sizes[label] else 1.0
            nsd = _surface_dice(ours.get(name), theirs.get(name)) if label and sizes[label] else None
            scores.append(Score(case, name, dsc, nsd))
    return scores


def _covering(truth: sitk.Image, prediction: sitk.Image) -> sitk.Image:
    """Slicer crops a segmentation to its voxels; a false one beyond that crop must still count."""
    points = index_to_world(prediction, np.argwhere(sitk.GetArrayViewFromImage(prediction)))
    indices = np.round(world_to_index(truth, points))[:, ::-1]
    before = -indices.min(axis=0, initial=0)
    after = (indices + 1 - truth.GetSize()).max(axis=0, initial=0)
    if max(*before, *after) > 3 * max(truth.GetSize()) + 200:
        raise InputError("A prediction lies far outside its truth. Check that both belong to the same CT.")
    return sitk.ConstantPad(truth, before.astype(int).tolist(), after.astype(int).tolist())


def _surface_dice(first: Solid | None, second: Solid | None) -> float:
    if first is None or second is None:
        return 0.0
    one, other = (solid.points_mm[~ndimage.binary_erosion(solid.mask)[solid.mask]] for solid in (first, second))
    distances = np.concatenate([cKDTree(one).query(other)[0], cKDTree(other).query(one)[0]])
    return float(np.mean(distances <= TOLERANCE_MM + 1e-4))
