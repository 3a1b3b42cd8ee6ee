"""A flat chest of straight cartilages, in which every size that a plan depends on is known exactly."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import LABELS
from slenderseg.cartilage.findings import examine
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.harvest.planning import Planner
from slenderseg.harvest.request import Request
from slenderseg.harvest.technique_files import read_technique
from slenderseg.io.geometry import like

NOTCH = np.array([0.0, 0.0, 96.0])
SKIN_Y, BACK_Y, HALF_WIDTH = -20, 30, 160


@dataclass(frozen=True)
class Bar:
    """It runs from x = `inner` out to `inner + length`, level at `z`, and is elliptical unless it is `square`."""

    z: float
    inner: float
    length: float
    width: float
    thickness: float
    square: bool = False
    tip: float = 1.0
    """The section at the inner end, as a share of that at the rib."""
    wave: float = 0.0
    calcified: tuple = (0, 0)
    """From and to, measured from the rib."""


BARS = {
    1: Bar(82, 20, 26, 12, 8),
    6: Bar(47, 12, 100, 14, 8, square=True),
    7: Bar(33, 12, 120, 14, 8, square=True),
    8: Bar(10, 45, 100, 10, 8),
    9: Bar(-8, 80, 66, 8, 6),
}


def cage(bridge=None, **changes):
    """The CT and its labels. `L8={"length": 80}` changes one bar, `L8=None` removes it, and `bridge` is a span of x."""
    z, y, x = np.ix_(np.arange(-21.5, 106), np.arange(-25.5, 36), np.arange(-165.5, 166))
    hu = np.where((np.abs(x) < HALF_WIDTH) & (y > SKIN_Y) & (y < BACK_Y) & (z < 999), 40, -1000).astype(np.int16)
    hu[(np.abs(x) < 12) & (np.abs(y) < 5) & (z > 20) & (z < NOTCH[2])] = 400
    labels = np.zeros(hu.shape, np.uint8)
    for name in (f"{side}{number}" for side in "LR" for number in BARS):
        if changes.get(name, {}) is None:
            continue
        bar = replace(BARS[int(name[1:])], **changes.get(name, {}))
        from_rib = bar.inner + bar.length - x * (1 if name[0] == "L" else -1)
        scale = np.interp(from_rib, (0, bar.length), (1, bar.tip))
        up = 2 * np.abs(z - bar.z) / bar.width
        deep = 2 * np.abs(y[:, 14:38] - bar.wave * np.sin(from_rib / 7)) / bar.thickness
        inside = ((np.maximum if bar.square else np.hypot)(up, deep) < scale) & (from_rib > 0) & (from_rib < bar.length)
        labels[:, 14:38][inside] = LABELS[name]
        hu[:, 14:38][inside] = 110
        hu[:, 14:38][inside & (from_rib > bar.calcified[0]) & (from_rib < bar.calcified[1])] = 500
    if bridge:
        joint = (labels == 0) & (x > bridge[0]) & (x < bridge[1]) & (np.abs(y) < 3) & (z > 33) & (z < 54)
        labels[joint], hu[joint] = LABELS["L7"], 110
    ct = sitk.GetImageFromArray(hu)
    ct.SetOrigin([float(axis.min()) for axis in (x, y, z)])
    return ct, like(labels, ct)


class Chest:
    """Measured once, to be planned many times."""

    def __init__(self, ct, labels):
        self.ct, self.labels, self.findings = ct, labels, examine(ct, Segmentation(labels))

    def planner(self, technique="nagata", ear="left", height=48, width=26, helix=None, **more):
        technique = read_technique(technique)
        sizes = () if technique.name == "Rhinoplasty" else (ear, height, width, helix)
        return Planner(self.ct, self.labels, self.findings, Request(technique, *sizes, **more))

    def plan(self, *arguments, **more):
        return self.planner(*arguments, **more).plan()

    def mirrored(self):
        values = sitk.GetArrayFromImage(self.labels)[..., ::-1]
        ct = like(sitk.GetArrayFromImage(self.ct)[..., ::-1], self.ct)
        return Chest(ct, like(np.where(values > 0, (values + 9) % 20 + 1, 0).astype(np.uint8), ct))


def piece(plan, name):
    return next(one for one in plan.pieces if one.name == name)
