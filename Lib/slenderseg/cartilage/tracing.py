"""Lines drawn along cartilages: what they mean, and how picks on the unfolded wall become lines."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import LABELS, number_of
from slenderseg.cartilage.unfolding import ChestWall
from slenderseg.errors import InputError
from slenderseg.io.geometry import sample
from slenderseg.io.markups import Curve, read_curves


@dataclass(frozen=True)
class Stroke:
    """A line along one cartilage, along the seam of a bridge between two, or through an undecided region."""

    owners: tuple[str, ...]
    points_mm: np.ndarray
    reach: float = 1.0
    """Scales the tube that the label may fill."""


def read_tracing(path: Path) -> list[Stroke]:
    """Curves are named `L7`, `L6-L7` for a bridge, or `ignore`; a description such as `reach 1.2` is optional."""
    strokes = [_stroke(curve, path) for curve in read_curves(path)]
    traced = {stroke.owners[0] for stroke in strokes if len(stroke.owners) == 1}
    if not traced:
        raise InputError(f"{path} traces no cartilage. Add a curve named L1 to R10.")
    if missing := {name for stroke in strokes for name in stroke.owners} - traced:
        raise InputError(f"{path} has a bridge to {min(missing)} but no curve of that name. Trace it first.")
    return strokes


def traced_lines(strokes: list[Stroke]) -> dict[str, np.ndarray]:
    """All traced points of each cartilage. One that leaves the scan and returns has two strokes."""
    pieces = {name: [stroke.points_mm for stroke in strokes if stroke.owners == (name,)] for name in LABELS}
    return {name: np.concatenate(lines) for name, lines in pieces.items() if lines}


def line_from_picks(ct: sitk.Image, wall: ChestWall, name: str, picks: np.ndarray, reach_mm: float = 7) -> np.ndarray:
    """The 3D line through picks of (across, z, outward), centred on the cartilage within `reach_mm` of depth."""
    across, z, outward = curves.spline_through(picks).T
    depths = np.arange(-reach_mm, reach_mm + 0.25, 0.5)
    curtain = _likeness(sample(ct, wall.to_world(across[:, None], z[:, None], outward[:, None] + depths)))
    score = ndimage.gaussian_filter(curtain, (1.5, 4), mode="nearest") - 0.004 * depths**2
    outward = outward + ndimage.gaussian_filter1d(depths[_best_path(score)], 4, mode="nearest")
    line = curves.every(wall.to_world(across, z, outward), 1.0)
    # The lowest cartilages lie so close together that a longer snap jumps to a neighbour.
    return _snapped(ct, line, wall.axis_xy_mm, 1.5 if number_of(name) < 8 else 0.6)


def outward_from(axis_xy_mm: np.ndarray, points: np.ndarray) -> np.ndarray:
    return curves.unit((points - (*axis_xy_mm, 0)) * (1, 1, 0))


def straighten(ct: sitk.Image, line: np.ndarray, axis_xy_mm: np.ndarray, offsets_mm: np.ndarray) -> np.ndarray:
    """HU about a line, indexed (along, through the wall, across)."""
    _, through, across = curves.frames(line, outward_from(axis_xy_mm, line))
    sections = through[:, None, None] * offsets_mm[:, None, None] + across[:, None, None] * offsets_mm[:, None]
    return sample(ct, line[:, None, None] + sections)


def _stroke(curve: Curve, path: Path) -> Stroke:
    name = "".join(curve.name.upper().split())
    owners = () if name.startswith("IGNORE") else tuple(re.split("[-\N{EN DASH}]", name))
    if len(owners) > 2 or not set(owners) <= set(LABELS):
        raise InputError(f"{path} has a curve named {curve.name!r}. Name curves like L7, L6-L7 or ignore.")
    if len(curve.points_mm) < 2 or not 1 <= curves.length(curve.points_mm) <= 1000:
        raise InputError(f"The curve {curve.name} in {path} is not 1 mm to 1 m long. Redraw or delete it.")
    reach = re.search(r"reach[\s:=]*(\d+(?:[.,]\d+)?)", curve.description, re.IGNORECASE)
    scale = float(reach[1].replace(",", ".")) if reach else 1.0
    if not 0.1 <= scale <= 5:
        raise InputError(f"The curve {curve.name} in {path} has a reach of {scale:g}. Give one from 0.1 to 5.")
    return Stroke(owners, curves.spline_through(curve.points_mm), scale)


def _likeness(hu: np.ndarray) -> np.ndarray:
    return np.clip((hu - 50) / 45, 0, 1)


def _best_path(score: np.ndarray, step_cost: float = 0.08) -> np.ndarray:
    """The column in each row with the highest total score, less a cost for moving sideways."""
    columns = np.arange(score.shape[1])
    moves = step_cost * (columns[:, None] - columns) ** 2
    total, came_from = score[0], []
    for row in score[1:]:
        options = total - moves
        came_from.append(options.argmax(axis=1))
        total = options.max(axis=1) + row
    path = [total.argmax()]
    for previous in reversed(came_from):
        path.append(previous[path[-1]])
    return np.array(path[::-1])


def _snapped(ct: sitk.Image, line: np.ndarray, axis_xy_mm: np.ndarray, limit_mm: float) -> np.ndarray:
    offsets = np.arange(-7.0, 8.0)
    weights = _likeness(straighten(ct, line, axis_xy_mm, offsets)[:, 5:10]).sum(axis=1) + 1e-3
    shifts = ndimage.gaussian_filter1d(weights @ offsets / weights.sum(axis=1), 4, mode="nearest")
    _, _, across = curves.frames(line, outward_from(axis_xy_mm, line))
    return curves.smoothed(line + across * np.clip(shifts, -limit_mm, limit_mm)[:, None], 3)
