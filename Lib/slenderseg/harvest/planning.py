"""A whole plan: its pieces, its cuts, and what it cannot be sure of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.findings import Findings
from slenderseg.harvest.cautions import cautions_for
from slenderseg.harvest.donor import STEP_MM
from slenderseg.harvest.ear import EarPlanner
from slenderseg.harvest.nose import Candidate, NosePlanner
from slenderseg.harvest.pieces import MovedCuts, Piece, Stretch, Verdict, is_feasible, worst_of
from slenderseg.harvest.plate import Plate
from slenderseg.harvest.request import Request
from slenderseg.harvest.site import Site
from slenderseg.harvest.technique import EarRules
from slenderseg.io.patients import Patient


@dataclass(frozen=True)
class Cut:
    number: int
    stretch: Stretch
    end: str
    """lateral or medial."""
    point_mm: np.ndarray
    along_mm: float
    from_junction_mm: float | None
    """Along the cartilage. None where the junction cannot be seen."""
    from_midline_mm: float | None
    """None unless some cartilage is there on both sides."""
    from_notch_mm: float | None
    """In a straight line. None where the notch was not found."""
    below_notch_mm: float | None

    @property
    def cartilage(self) -> str:
        return self.stretch.cartilage


@dataclass(frozen=True)
class Plan:
    request: Request
    patient: Patient
    site: Site
    side: str | None
    """The donor side, L or R. None if no cartilage is left for a nose."""
    pieces: tuple[Piece, ...]
    cuts: tuple[Cut, ...]
    cautions: tuple[str, ...]
    moved: MovedCuts
    plate: Plate | None = None
    other_side: tuple[Piece, ...] = ()
    """The same ear from the other side, for comparison only."""
    ranking: tuple[Candidate, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return worst_of(self.pieces)

    @property
    def feasible(self) -> bool:
        return is_feasible(self.verdict)

    @property
    def spare_mm(self) -> float:
        """The least among the pieces that set the verdict."""
        return min(piece.spare_mm for piece in self.pieces if piece.verdict == self.verdict)

    @property
    def age_years(self) -> float | None:
        return self.request.age_years or self.patient.age_years


class Planner:
    """Keeps what it has worked out, so that moving a cut is quick."""

    def __init__(
        self, ct: sitk.Image, labels: sitk.Image, findings: Findings, request: Request, patient: Patient | None = None
    ) -> None:
        self.request, self.patient = request, patient or Patient()
        self.site = Site(ct, labels, findings, request.technique)
        rules = request.technique.rules
        self._fitter = (
            EarPlanner(self.site, request, rules, str(request.side))
            if isinstance(rules, EarRules)
            else NosePlanner(self.site, request, rules)
        )

    def plan(self, moved: MovedCuts | None = None) -> Plan:
        fitter, moved, age = self._fitter, dict(moved or {}), self.request.age_years or self.patient.age_years
        pieces = fitter.pieces(moved)
        if isinstance(fitter, EarPlanner):
            pieces = fitter.with_offers(pieces, age)
        stretches = list(dict.fromkeys(stretch for piece in pieces for stretch in piece.stretches))
        ends = [(stretch, end) for stretch in stretches for end in ("lateral", "medial")]
        return Plan(
            self.request,
            self.patient,
            self.site,
            self.request.side or (stretches[0].cartilage[0] if stretches else None),
            tuple(pieces),
            tuple(self._cut(number, *end) for number, end in enumerate(ends, start=1)),
            cautions_for(self.site, self.request, pieces, age),
            moved,
            fitter.plate if isinstance(fitter, EarPlanner) else None,
            self._other_side,
            tuple(fitter.ranking()) if isinstance(fitter, NosePlanner) else (),
        )

    def with_cut_at(self, plan: Plan, number: int, point_mm: np.ndarray) -> Plan:
        """Move a cut to the place nearest a point. It stops at a stump, at its partner and at another piece."""
        cut = plan.cuts[number - 1]
        stretch, donor = cut.stretch, self.site.donors[cut.cartilage]
        # A later piece makes way, unless a person has placed it.
        firm = [c.stretch for c in plan.cuts if c.number < number or (c.stretch.name, c.cartilage) in plan.moved]
        others = [other for other in firm if other.cartilage == cut.cartilage and other != stretch]
        start, end = donor.between_stumps_mm
        start = max([start, *(other.to_mm for other in others if other.from_mm < stretch.from_mm)])
        end = min([end, *(other.from_mm for other in others if other.from_mm > stretch.from_mm)])
        place = round(float(donor.place_of(point_mm)) / STEP_MM) * STEP_MM
        if cut.end == "lateral":
            span = max(start, min(place, stretch.to_mm - 1)), stretch.to_mm
        else:
            span = stretch.from_mm, min(end, max(place, stretch.from_mm + 1))
        return self.plan({**plan.moved, (stretch.name, stretch.cartilage): span})

    @cached_property
    def _other_side(self) -> tuple[Piece, ...]:
        fitter = self._fitter
        if not isinstance(fitter, EarPlanner):
            return ()
        return tuple(EarPlanner(self.site, self.request, fitter.rules, "R" if fitter.side == "L" else "L").pieces({}))

    def _cut(self, number: int, stretch: Stretch, end: str) -> Cut:
        donor, notch = self.site.donors[stretch.cartilage], self.site.notch_mm
        along = float(stretch.from_mm if end == "lateral" else stretch.to_mm)
        point = donor.point_at(along)
        return Cut(
            number,
            stretch,
            end,
            point,
            along,
            along if donor.starts_at_junction else None,
            self.site.midline.distance(point) if self.site.midline.is_known else None,
            None if notch is None else float(np.linalg.norm(point - notch)),
            None if notch is None else float(notch[2] - point[2]),
        )
