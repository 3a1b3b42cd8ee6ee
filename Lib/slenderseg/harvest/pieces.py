"""The pieces of a plan, and their verdicts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

Verdict = Literal["fits", "marginal", "cannot_tell", "short"]
VERDICTS: tuple[Verdict, ...] = ("fits", "marginal", "cannot_tell", "short")
"""From best to worst."""
TIP_ERROR_MM, END_ERROR_MM, ACROSS_ERROR_MM = 10.0, 5.0, 1.0

MovedCuts = Mapping[tuple[str, str], tuple[float, float]]
"""Cuts that a person has set: (from, to), by the name and cartilage of their stretch."""


@dataclass(frozen=True)
class Stretch:
    """What lies between two cuts. Places are along the centerline, from its lateral end."""

    name: str
    cartilage: str
    from_mm: float
    to_mm: float

    @property
    def length_mm(self) -> float:
        return self.to_mm - self.from_mm


@dataclass(frozen=True)
class Layout:
    """How the base's outline lies on the flattened cartilage."""

    height_mm: float
    width_mm: float
    pose: np.ndarray
    """The centre (u, v), the turn in radians, and -1 if it is turned over or else 1."""
    uncovered_pct: float
    thickness_mm: float


@dataclass(frozen=True)
class Piece:
    name: str
    needed_mm: tuple[float, float, float]
    """Length, width and thickness."""
    verdict: Verdict
    spare_mm: float
    """In length. Negative when it is short; a lower bound when the scan cuts the cartilage off."""
    spare_across_mm: float | None
    reason: str
    sources: tuple[str, ...]
    """The cartilages that the verdict rests on."""
    stretches: tuple[Stretch, ...] = ()
    cause: str | None = None
    """Why it is not feasible, as a key of `docs/planning.md`."""
    calcified_pct: float | None = None
    layout: Layout | None = None
    corners_mm: np.ndarray | None = None
    """Of a block that is carved from its stretch's core, shape (2, 2, 2, 3)."""
    offers: tuple[str, ...] = ()

    @property
    def feasible(self) -> bool:
        return is_feasible(self.verdict)


def is_feasible(verdict: Verdict) -> bool:
    return verdict in ("fits", "marginal")


def worst_of(pieces: Iterable[Piece]) -> Verdict:
    return max((piece.verdict for piece in pieces), key=VERDICTS.index)


def judged(spare_mm: float, across_mm: float, error_mm: float) -> tuple[Verdict, str]:
    """For a piece that there is room for: its verdict, and why."""
    # Rounded down, so that a spare under our error never reads as equal to it.
    spare = f"{int(spare_mm + 1e-6)} mm to spare in length and {int(10 * across_mm + 1e-6) / 10:.1f} mm across"
    if spare_mm >= error_mm and across_mm >= ACROSS_ERROR_MM:
        return "fits", f"{spare}."
    return "marginal", f"{spare}, but our error is {error_mm:g} mm in length and {ACROSS_ERROR_MM:g} mm across."


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
