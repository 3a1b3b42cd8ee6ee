"""Tubes and metal in the chest wall. A network that has seen none takes them for calcified cartilage."""

import numpy as np
from scipy import ndimage

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import FIRST_FREE, PER_SIDE
from slenderseg.training.anatomies import Anatomy
from slenderseg.training.edits import Implant

_METAL_HU = (2000, 6000)


def drain(anatomy: Anatomy, side: str, random: np.random.Generator) -> None:
    """Along the lower edge of the cage, where it can seem to lead on from a free tip."""
    lines = _lines(anatomy, side, range(FIRST_FREE - 1, PER_SIDE + 1), longer_than_mm=20)
    if not lines:
        return
    number = int(random.choice(list(lines)))
    line = lines[number]
    if number >= FIRST_FREE and random.random() < 0.6:
        heading = curves.unit(curves.unit(line[-1] - line[-12]) + random.normal(0, 0.2, 3))
        course = line[-1] + random.normal(0, 3, 3) + np.arange(-random.uniform(0, 40), 80)[:, None] * heading
    else:
        beside = anatomy.tube(line, side).line_beside(-random.uniform(10, 22), random.normal(0, 3))
        course = curves.extended(beside[random.integers(len(line) // 2) :], int(random.integers(1, 30)))
    course = _add_tube(anatomy, course, side, random.uniform(1.5, 4.5), random)
    for number, line in lines.items():
        distances = np.linalg.norm(course - line[-1], axis=1)
        if number >= FIRST_FREE and distances.min() < 12 and len(onward := course[distances.argmin() + 8 :]) > 10:
            anatomy.lures[f"{side}{number}"] = onward


def catheter(anatomy: Anatomy, side: str, random: np.random.Generator) -> None:
    """Across the cartilages, before or behind them, as a shunt or a lead runs."""
    first, out_mm = int(random.integers(1, 7)), random.choice((-1, 1)) * random.uniform(6, 15)
    lines = _lines(anatomy, side, range(first, first + 5), longer_than_mm=12).values()
    if len(lines) < 3:
        return
    shares = np.linspace(random.uniform(0.1, 0.9), random.uniform(0.1, 0.9), len(lines))
    crossings = [
        anatomy.tube(line, side).line_beside(0, out_mm)[int(at * (len(line) - 2))]
        for line, at in zip(lines, shares, strict=True)
    ]
    course = curves.extended(curves.spline_through(np.array(crossings)), 30)
    _add_tube(anatomy, course, side, random.uniform(1, 3), random)


def pectus_bar(anatomy: Anatomy, _side: str, random: np.random.Generator) -> None:
    """Nearly level, from rib to rib behind the sternum."""
    number = int(random.integers(3, 7))
    left, right = (anatomy.line(f"{side}{number}") for side in "LR")
    if left is None or right is None or min(len(left), len(right)) < 25:
        return
    out_mm, level = -random.uniform(6, 14), (left[-1, 2] + right[-1, 2]) / 2 - random.uniform(-5, 22)
    halves = (
        anatomy.tube(left, "L").line_beside(0, out_mm)[:-10:8],
        anatomy.tube(right, "R").line_beside(0, out_mm)[-10::-8],
    )
    course = np.concatenate(halves)
    course[:, 2] = level + random.normal(0, 0.07) * (course[:, 0] - anatomy.axis_xy_mm[0])
    course = curves.extended(curves.smoothed(curves.every(course, 1.0), 10), int(random.integers(20, 60)))
    half_height, half_depth = random.uniform((5.5, 1.5), (8.5, 3))
    anatomy.edits.append(Implant(anatomy.tube(course, "L"), half_height, half_depth, random.uniform(*_METAL_HU)))
    anatomy.changed += [f"{side}{near}" for side in "LR" for near in (number, number + 1)]


def sternal_wires(anatomy: Anatomy, _side: str, random: np.random.Generator) -> None:
    """A loop round the sternum in each space."""
    ends = anatomy.lines_mm[:, -1].reshape(2, PER_SIDE, 3)[:, :6]
    spaces, turn = (ends[:, 1:] + ends[:, :-1]) / 2, np.linspace(0, 2 * np.pi, 40)[:, None]
    for left, right in spaces[:, ~np.isnan(spaces).any(axis=(0, 2))].swapaxes(0, 1):
        across, deep = abs(left[0] - right[0]) / 2 + random.uniform(2, 6), random.uniform(8, 12)
        loop = (left + right) / 2 + np.cos(turn) * (across, 0, random.normal(0, 3)) + np.sin(turn) * (0, deep, 2)
        anatomy.edits.append(Implant(anatomy.tube(loop, "L"), 1.0, 1.0, random.uniform(*_METAL_HU)))


def _lines(anatomy: Anatomy, side: str, numbers: range, longer_than_mm: int) -> dict[int, np.ndarray]:
    lines = {number: anatomy.line(f"{side}{number}") for number in numbers}
    return {number: line for number, line in lines.items() if line is not None and len(line) > longer_than_mm}


def _add_tube(
    anatomy: Anatomy, course: np.ndarray, side: str, radius_mm: float, random: np.random.Generator
) -> np.ndarray:
    """Returns its line, which wanders about `course`."""
    course = course + ndimage.gaussian_filter1d(random.normal(0, 14, course.shape), 15, axis=0)
    hu = np.exp(random.uniform(np.log(250), np.log(1800)))
    bore_mm = radius_mm - random.uniform(1, 1.8) if radius_mm > 2.5 and random.random() < 0.5 else 0.0
    bore_hu = -900.0 if random.random() < 0.4 else 20.0
    anatomy.edits.append(Implant(anatomy.tube(course, side), radius_mm, radius_mm, hu, bore_mm, bore_hu))
    return course
