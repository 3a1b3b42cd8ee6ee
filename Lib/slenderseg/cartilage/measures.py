"""The status and size of each cartilage."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Literal

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import CALCIFIED_HU, NAMES, number_of
from slenderseg.cartilage.centerlines import Centerline, centerline_of, points_in_voxels
from slenderseg.cartilage.junctions import usual_junction
from slenderseg.cartilage.solid import Solid, solids_of
from slenderseg.io.scanned_field import ScannedField

Status = Literal["outside_scan", "absent", "truncated", "fragmented", "complete"]

_PLACE_ERROR_MM = 10.0
_THREADS = 2


@dataclass(frozen=True)
class Cartilage:
    """Measures are None where they do not apply."""

    name: str
    status: Status
    length_mm: float | None = None
    width_mm: float | None = None
    thickness_mm: float | None = None
    volume_ml: float | None = None
    mean_hu: float | None = None
    calcified_pct: float | None = None
    centre_mm: np.ndarray | None = None
    centerline_mm: np.ndarray | None = None
    """From the rib to the sternum or tip, in LPS; of the longest piece if there are several."""
    doubts: tuple[str, ...] = ()
    confidence: float | None = None
    """From 0 to 1, for a cartilage as the model gave it. It ranks; it is not a probability."""
    reviewed: bool = False
    sections: Centerline | None = field(default=None, repr=False)
    """The centerline at every millimetre, with its widths and thicknesses."""

    @property
    def status_in_words(self) -> str:
        if self.status == "absent":
            return "absent" if self.reviewed else "not found"
        return {"outside_scan": "outside scan", "truncated": "cut off", "fragmented": "in pieces"}.get(
            self.status, "complete"
        )


def measure_cartilages(ct: sitk.Image, labels: sitk.Image) -> dict[str, Cartilage]:
    """All 20, from labels on the CT's grid."""
    solids, scanned = solids_of(labels), ScannedField(ct)
    with ThreadPoolExecutor(_THREADS) as pool:
        found = dict(
            zip(solids, pool.map(_measured, solids, solids.values(), repeat(ct), repeat(scanned)), strict=True)
        )
    seen = list(found.values())
    return {name: found.get(name) or Cartilage(name, _why_missing(name, seen, scanned)) for name in NAMES}


def _measured(name: str, solid: Solid, ct: sitk.Image, scanned: ScannedField) -> Cartilage:
    voxels, pieces = solid.voxels + solid.start, solid.pieces()
    hu = sitk.GetArrayViewFromImage(ct)[tuple(voxels.T)]
    cartilage = Cartilage(
        name,
        "truncated" if scanned.cuts_off(voxels) else "fragmented" if len(pieces) > 1 else "complete",
        volume_ml=len(hu) * float(np.prod(ct.GetSpacing())) / 1000,
        mean_hu=float(hu.mean()),
        calcified_pct=100 * float(np.mean(hu > CALCIFIED_HU)),
        centre_mm=solid.points_mm.mean(axis=0),
    )
    sizeable = [piece for piece in pieces[:5] if len(piece.voxels) > 0.15 * len(pieces[0].voxels)]
    lines = [(centerline_of(piece, name[0]), piece) for piece in sizeable]
    if lines[0][0] is None:
        return cartilage
    line, piece = max(((line, piece) for line, piece in lines if line), key=lambda pair: pair[0].length_mm)
    middle = _middle_sections(line)
    return replace(
        cartilage,
        length_mm=line.length_mm,
        width_mm=float(np.median(line.widths_mm[middle])),
        thickness_mm=float(np.median(line.thicknesses_mm[middle])),
        centerline_mm=points_in_voxels(piece, line.points_mm, step_mm=3.0),
        sections=line,
    )


def _middle_sections(line: Centerline) -> np.ndarray:
    middle = np.abs(curves.arc_lengths(line.points_mm) / line.length_mm - 0.5) <= 0.4
    return middle & line.measured if (middle & line.measured).any() else middle


def points_along(found: Iterable[Cartilage]) -> np.ndarray:
    """Their centerlines, or the centre of one that has none."""
    return np.vstack([np.asarray(c.centre_mm) if c.centerline_mm is None else c.centerline_mm for c in found])


def middle_of(found: Cartilage) -> np.ndarray:
    points = points_along([found])
    return points[len(points) // 2]


def cage_scale(cartilages: Iterable[Cartilage]) -> float:
    """The size of this chest against an adult's."""
    anchors = _anchors(list(cartilages))
    if len(anchors) < 2:
        return 1.0
    seen, usual = np.array(list(anchors.values())), np.array([usual_junction(name) for name in anchors])
    return float(np.clip(np.sqrt(seen.var(0).sum() / usual.var(0).sum()), 0.4, 1.3))


def _anchors(found: list[Cartilage]) -> dict[str, np.ndarray]:
    whole = {c.name: c.centerline_mm[0] for c in found if c.status == "complete" and c.centerline_mm is not None}
    return whole or {c.name: c.centre_mm for c in found if c.centre_mm is not None}


def _why_missing(name: str, found: list[Cartilage], scanned: ScannedField) -> Status:
    """Its place is reckoned from the nearest cartilage that was found, in a cage of this patient's size."""
    anchors, scale = _anchors(found), cage_scale(found)
    neighbours = {f"{name[0]}{number_of(name) + step}" for step in (-1, 1)}
    # A scan that shows both its neighbours cannot leave it out: it was missed, or its number was skipped.
    if not anchors or neighbours <= {cartilage.name for cartilage in found}:
        return "absent"
    nearest = min(anchors, key=lambda other: abs(number_of(other) - number_of(name)) + 0.5 * (other[0] != name[0]))
    place = anchors[nearest] + scale * (usual_junction(name) - usual_junction(nearest))
    return "absent" if scanned.spans(place + np.outer((-1, 1), (0, 0, scale * _PLACE_ERROR_MM))) else "outside_scan"
