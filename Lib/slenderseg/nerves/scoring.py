"""How close found centerlines come to labelled ones, as the NerveFormer paper scores it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from slenderseg.nerves.thinning import thinned

TOLERANCE_PX = 3


@dataclass(frozen=True)
class NerveScore:
    sen: float
    fdr: float
    dice: float
    auc: float


def score_frame(found: np.ndarray, truth: np.ndarray) -> NerveScore:
    """Both masks are thinned first. Finding nothing where there is nothing is right."""
    found, truth = thinned(found), thinned(truth)
    near_found, near_truth = (
        ndimage.distance_transform_edt(~lines) <= TOLERANCE_PX if lines.any() else lines for lines in (found, truth)
    )
    sen = float(near_found[truth].mean()) if truth.any() else 1.0
    fdr = float(1 - near_truth[found].mean()) if found.any() else 0.0
    specificity = 1 - (found & ~near_truth).sum() / max((~near_truth).sum(), 1)
    return NerveScore(sen, fdr, 2 * sen * (1 - fdr) / max(sen + 1 - fdr, 1e-9), float(sen + specificity) / 2)
