"""A case's lines, as the anomalies and implants of one sample leave them."""

from dataclasses import dataclass, field

import numpy as np

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import LABELS
from slenderseg.networks.tubes import Tube, cage_around, tube_along
from slenderseg.training.edits import Edit
from slenderseg.training.packs import Pack


@dataclass
class Anatomy:
    """A case's lines, and the edits that its voxels need to match them."""

    lines_mm: np.ndarray
    whole: np.ndarray
    axis_xy_mm: np.ndarray
    edits: list[Edit] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    lures: dict[str, np.ndarray] = field(default_factory=dict)
    """For a cartilage whose free tip a tube passes, the tube's line from there on."""

    def line(self, name: str) -> np.ndarray | None:
        line = self.lines_mm[LABELS[name] - 1]
        return None if np.isnan(line).any() else curves.every(line, 1.0)

    def whole_line(self, name: str) -> np.ndarray | None:
        return self.line(name) if self.whole[LABELS[name] - 1] else None

    def set_line(self, name: str, line: np.ndarray, whole: bool) -> None:
        index = LABELS[name] - 1
        self.lines_mm[index] = curves.evenly_spaced(line, self.lines_mm.shape[1]) if len(line) > 2 else np.nan
        self.whole[index] &= whole
        self.changed.append(name)

    def tube(self, line: np.ndarray, side: str) -> Tube:
        return tube_along(line, side, self.axis_xy_mm, 1.0)


def anatomy_of(pack: Pack) -> Anatomy:
    return Anatomy(pack.lines_mm.copy(), pack.whole.copy(), cage_around(pack.cartilage_points_mm).axis_xy_mm)
