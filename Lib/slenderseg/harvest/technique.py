"""What a technique asks for: the figures of one technique file."""

from dataclasses import dataclass
from typing import Literal

FIRST_FREE, OFFCUTS = "first free", "offcuts"


@dataclass(frozen=True)
class Figure:
    key: str
    value: object
    source: str | None
    """None for an unconfirmed default."""


@dataclass(frozen=True)
class Strip:
    """A piece that is bent or carved from one unbroken stretch."""

    name: str
    source: tuple[int, ...] | str
    """Cartilage numbers in order of choice, `FIRST_FREE` or `OFFCUTS`."""
    per_ear_height: float
    width_mm: float
    thickness_mm: float


@dataclass(frozen=True)
class EarRules:
    donor_side: Literal["same", "opposite"]
    base_from: tuple[int, ...]
    skin_allowance_mm: float
    base_most_uncovered_pct: float
    base_thickness_mm: float
    base_thinnest_mm: float
    splice_overlap_mm: float
    strips: tuple[Strip, ...]


@dataclass(frozen=True)
class Graft:
    name: str
    length_mm: float
    width_mm: float
    thickness_mm: float


@dataclass(frozen=True)
class NoseRules:
    donors: tuple[int, ...]
    shortest_harvest_mm: float
    straight_within_mm: float
    core_under_surface_mm: float
    clear_under_pct: float
    grafts: tuple[Graft, ...]


@dataclass(frozen=True)
class Technique:
    name: str
    rules: EarRules | NoseRules
    rib_stump_mm: float
    sternum_stump_mm: float
    calcified_above_hu: float
    youngest_age_years: float | None
    smallest_chest_mm: float | None
    figures: tuple[Figure, ...]
    document: dict[str, object]
    """The file's content, which a plan keeps so that it does not depend on the file."""
