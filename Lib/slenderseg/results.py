"""What the functions of `slenderseg.api` return."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slenderseg.cartilage.cohorts import ScanOutcome
    from slenderseg.cartilage.measures import Cartilage
    from slenderseg.harvest.pieces import Piece
    from slenderseg.harvest.planning import Cut
    from slenderseg.nerves.tables import FrameResult, Subject


@dataclass(frozen=True)
class CartilageResult:
    folder: Path
    cartilages: dict[str, Cartilage]
    """All twenty, from L1 to R10."""
    warnings: tuple[str, ...]
    count_rests_on: tuple[str, ...] = ()
    """The first rib, the sternal angle, both or neither."""

    @property
    def found(self) -> int:
        return sum(cartilage.volume_ml is not None for cartilage in self.cartilages.values())


@dataclass(frozen=True)
class CohortResult:
    folder: Path
    scans: tuple[ScanOutcome, ...]
    """In the order given, those of other ranks included."""


@dataclass(frozen=True)
class PlanResult:
    folder: Path
    feasible: bool
    verdict: str
    """fits, marginal, short or cannot_tell."""
    spare_mm: float
    pieces: tuple[Piece, ...]
    cuts: tuple[Cut, ...]
    summary: tuple[str, ...]
    """The sides, the verdict and each fault, in words."""
    cautions: tuple[str, ...]


@dataclass(frozen=True)
class NerveResult:
    folder: Path
    frames: tuple[FrameResult, ...]
    subjects: tuple[Subject, ...]
    failures: dict[str, str]
    """Why a frame has no result, by image."""
    warnings: tuple[str, ...]
    is_complete: bool = True
    """False, with no frames, for a rank that ends before the others. The last one writes the tables."""
