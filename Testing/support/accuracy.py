"""How close a result comes to a tracing."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from slenderseg.cartilage.anatomy import opposite
from slenderseg.cartilage.growing import grow_labels
from slenderseg.cartilage.solid import solids_of
from slenderseg.cartilage.tracing import read_tracing, traced_lines
from slenderseg.cartilage.unfolding import chest_axis
from slenderseg.io.geometry import is_inside
from slenderseg.training.evaluation import score_case
from support.data import TRACINGS


@dataclass(frozen=True)
class Accuracy:
    traced: list[str]
    wrong: list[str]
    swapped: list[str]
    dsc: float
    nsd: float
    landmarks_mm: float
    template_mm: float
    truth: object


def accuracy_of(case, ct, segmented):
    strokes = read_tracing(TRACINGS / f"{case}.mrk.json")
    lines = {name: line[is_inside(ct, line)] for name, line in traced_lines(strokes).items()}
    truth = grow_labels(ct, strokes, chest_axis(ct))
    scores = score_case(case, segmented.segmentation.labels, truth)
    solids = solids_of(segmented.segmentation.labels)

    def covers(label, name):
        """At least 70% of the traced line lies within 2.5 mm of the centre of a voxel with that label."""
        return label in solids and np.mean(cKDTree(solids[label].points_mm).query(lines[name])[0] <= 2.5) >= 0.7

    def distance(landmarks):
        return float(np.concatenate([cKDTree(line).query(landmarks[name])[0] for name, line in lines.items()]).mean())

    def is_swapped(name):
        centre = solids[name].points_mm.mean(axis=0)
        return min(lines, key=lambda other: np.linalg.norm(lines[other] - centre, axis=1).min())[0] == opposite(name)[0]

    return Accuracy(
        traced=list(lines),
        wrong=[name for name in lines if not covers(name, name)],
        swapped=[name for name in solids if is_swapped(name)],
        dsc=float(np.mean([score.dsc for score in scores])),
        nsd=float(np.mean([score.nsd for score in scores])),
        landmarks_mm=distance(segmented.landmarks_mm),
        template_mm=distance(segmented.template_mm),
        truth=truth,
    )
