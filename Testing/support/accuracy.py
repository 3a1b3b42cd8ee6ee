"""How close a result comes to a tracing."""

from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk
from scipy.spatial import cKDTree

from slenderseg.cartilage.anatomy import IGNORED, opposite
from slenderseg.cartilage.findings import examine
from slenderseg.cartilage.growing import grow_labels
from slenderseg.cartilage.measures import Cartilage, measure_cartilages
from slenderseg.cartilage.solid import solids_of
from slenderseg.cartilage.tracing import read_tracing, traced_lines
from slenderseg.cartilage.unfolding import chest_axis
from slenderseg.io.geometry import is_inside, labels_on_grid, sample, upright
from slenderseg.training.evaluation import score_case
from support.data import TRACINGS

WRONG_LENGTH_MM = 10


@dataclass(frozen=True)
class Labelled:
    ct: sitk.Image
    truth: sitk.Image
    lines: dict[str, np.ndarray]
    """Points 1 mm apart along what the scan shows of each cartilage."""
    seams: dict[str, np.ndarray] = field(default_factory=dict)
    """Of the 6-7 bridges, by side."""
    original: sitk.Image | None = None
    """The scan that `truth` lies on, where `ct` is a coarser copy of it."""


@dataclass(frozen=True)
class Outcome:
    """Of a cartilage that was traced, found, or both."""

    found: Cartilage
    true: Cartilage
    is_numbered_right: bool

    @property
    def errors_mm(self):
        """In length, width and thickness; NaN where either has none."""
        found, true = (np.array([c.length_mm, c.width_mm, c.thickness_mm], float) for c in (self.found, self.true))
        return found - true

    @property
    def is_wrong(self):
        is_off = self.true.length_mm is not None and not abs(self.errors_mm[0]) <= WRONG_LENGTH_MM
        return is_off or not self.is_numbered_right


@dataclass(frozen=True)
class Accuracy:
    outcomes: dict[str, Outcome]
    swapped: list[str]
    dsc: float
    nsd: float
    bridges: list[bool]
    landmarks_mm: float
    template_mm: float
    not_there: list[Cartilage]
    """Rightly given no voxels."""

    @property
    def not_right(self):
        return [name for name, outcome in self.outcomes.items() if not outcome.is_numbered_right]


def labelled(case, ct):
    ct, strokes = upright(ct), read_tracing(TRACINGS / f"{case}.mrk.json")
    lines = {name: line[is_inside(ct, line)] for name, line in traced_lines(strokes).items()}
    seams = {
        side: np.concatenate(points)
        for side in "LR"
        if (points := [stroke.points_mm for stroke in strokes if set(stroke.owners) == {f"{side}6", f"{side}7"}])
    }
    return Labelled(ct, grow_labels(ct, strokes, chest_axis(ct)), lines, seams)


def accuracy_of(scan, segmented, true=None):
    """`true` spares measuring the truth again."""
    labels, lines = labels_on_grid(segmented.segmentation.labels, scan.truth), scan.lines
    found = examine(scan.ct, segmented.segmentation).cartilages
    true = true or measure_cartilages(scan.ct if scan.original is None else scan.original, scan.truth)
    scores, solids = score_case("", labels, scan.truth), solids_of(labels)
    voxels = {name: cKDTree(solid.points_mm) for name, solid in solids.items()}

    def covers(names, line):
        """At least 70% of the traced line lies within 2.5 mm of the centre of a voxel with such a label."""
        return np.mean(np.min([voxels[name].query(line)[0] for name in names], axis=0) <= 2.5) >= 0.7

    def has_bridge_right(side):
        """The two fill the traced seam and touch at it, or with no seam do not touch clear of the sternum."""
        sixth, seventh = names = f"{side}6", f"{side}7"
        if not set(names) <= set(solids):
            return False
        reach = 1.01 * max(labels.GetSpacing())
        touching = solids[sixth].points_mm[
            np.isfinite(voxels[seventh].query(solids[sixth].points_mm, distance_upper_bound=reach)[0])
        ]
        if side not in scan.seams:
            return sixth not in lines or not (np.linalg.norm(touching - lines[sixth][-1], axis=1) > 30).any()
        return covers(names, scan.seams[side]) and (cKDTree(scan.seams[side]).query(touching)[0] < 5).any()

    def distance(landmarks):
        return float(np.concatenate([cKDTree(line).query(landmarks[name])[0] for name, line in lines.items()]).mean())

    def is_swapped(name):
        centre = solids[name].points_mm.mean(axis=0)
        return min(lines, key=lambda other: np.linalg.norm(lines[other] - centre, axis=1).min())[0] == opposite(name)[0]

    counted = [
        name for name, solid in solids.items() if np.mean(sample(scan.truth, solid.points_mm, 0, 0) == IGNORED) < 0.3
    ]
    outcomes = {
        name: Outcome(found[name], true[name], name in lines and name in solids and covers([name], lines[name]))
        for name in dict.fromkeys([*lines, *counted])
    }
    scores = [score for score in scores if score.cartilage in outcomes]
    return Accuracy(
        outcomes,
        swapped=[name for name in solids if is_swapped(name)],
        dsc=float(np.mean([score.dsc for score in scores])),
        nsd=float(np.mean([score.nsd for score in scores])),
        bridges=[bool(has_bridge_right(side)) for side in "LR"],
        landmarks_mm=distance(segmented.landmarks_mm),
        template_mm=distance(segmented.template_mm),
        not_there=[one for name, one in found.items() if name not in lines and name not in solids],
    )
