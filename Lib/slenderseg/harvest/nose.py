"""Rank stretches of cartilage for the grafts of a nose, and carve the grafts from the best."""

from dataclasses import dataclass, replace

import numpy as np

from slenderseg.harvest.cores import Core, core_of
from slenderseg.harvest.donor import STEP_MM, Donor, longest_run, runs_in
from slenderseg.harvest.pieces import MovedCuts, Piece, Stretch, judged, listed
from slenderseg.harvest.request import Request
from slenderseg.harvest.site import Site
from slenderseg.harvest.technique import Graft, NoseRules

_TRIES_APART_MM = 3.0
_MOST_GROWTH_MM = 12


@dataclass(frozen=True)
class Candidate:
    stretch: Stretch
    bend_mm: float
    calcified_pct: float
    depth_mm: float
    """NaN where the scan shows no skin."""
    core: Core
    core_mm: tuple[float, float]
    is_straight: bool
    is_clear: bool
    holds: tuple[Graft, ...] = ()

    @property
    def rank(self) -> tuple[bool, int, int, float]:
        """Lowest is best. In the last term, 1 mm of bend weighs as 5% of calcium, 20 mm of depth or 40 mm² of core."""
        depth = np.nan_to_num(self.depth_mm, nan=40)
        cost = self.bend_mm + self.calcified_pct / 5 + depth / 20 - self.core_mm[0] * self.core_mm[1] / 40
        return not self.holds, -self.is_straight - self.is_clear, -len(self.holds), round(float(cost), 4)


class NosePlanner:
    def __init__(self, site: Site, request: Request, rules: NoseRules) -> None:
        self.site, self.rules = site, rules
        self._names = [f"{side}{number}" for side in request.side or "RL" for number in rules.donors]
        self._grafts = sorted(
            request.grafts, key=lambda graft: (-graft.length_mm, -graft.width_mm * graft.thickness_mm)
        )
        self._known: dict[tuple[Stretch, tuple[Graft, ...]], Candidate] = {}

    def ranking(self) -> list[Candidate]:
        """The best stretch of each cartilage, best first."""
        best: dict[str, Candidate] = {}
        for candidate in self._ranked(self._grafts, self._names, []):
            best.setdefault(candidate.stretch.cartilage, candidate)
        return list(best.values())

    def pieces(self, moved: MovedCuts) -> list[Piece]:
        pieces: list[Piece] = []
        left, names = list(self._grafts), self._names
        while left:
            taken = list(dict.fromkeys(stretch for piece in pieces for stretch in piece.stretches))
            title = f"stretch {len(taken) + 1}"
            set_by_hand = next((Stretch(*key, *span) for key, span in moved.items() if key[0] == title), None)
            ranked = self._ranked(left, [set_by_hand.cartilage] if set_by_hand else names, taken, set_by_hand)
            stretch = set_by_hand or (replace(ranked[0].stretch, name=title) if ranked else None)
            if stretch and ranked and ranked[0].holds:
                carved = self._carved(ranked[0], stretch, taken)
            else:
                carved = [self._without_room(left[0], ranked, names, taken, stretch, set_by_hand is not None)]
            would_fit = {piece.name for piece in self.pieces({}) if piece.feasible} if set_by_hand else set()
            pieces += [p if p.feasible or p.name in would_fit else self._with_offers(p, names) for p in carved]
            left = [graft for graft in left if all(graft.name != piece.name for piece in carved)]
            # One incision: the other grafts come from the side of the first.
            names = [name for name in names if not stretch or name[0] == stretch.cartilage[0]]
        return pieces

    def _ranked(
        self, grafts: list[Graft], names: list[str], taken: list[Stretch], only: Stretch | None = None
    ) -> list[Candidate]:
        length = np.ceil(max(grafts[0].length_mm, 0 if only else self.rules.shortest_harvest_mm) / STEP_MM) * STEP_MM
        candidates = []
        for donor in (self.site.donors[name] for name in names if name in self.site.donors):
            free = donor.free(taken) & (donor.within(only.from_mm, only.to_mm) if only else True)
            for start, end in runs_in(free):
                for at in np.arange(start, end - length + 1e-6, 1.0 if only else _TRIES_APART_MM).tolist():
                    key = Stretch("", donor.name, at, float(at + length)), tuple(grafts)
                    self._known[key] = self._known.get(key) or self._candidate(donor, *key)
                    candidates.append(self._known[key])
        # Among equals the larger cartilage wins, whichever side it is on.
        return sorted(
            candidates, key=lambda one: (one.rank, -len(self.site.donors[one.stretch.cartilage].solid.voxels))
        )

    def _candidate(self, donor: Donor, stretch: Stretch, grafts: tuple[Graft, ...]) -> Candidate:
        rules, span = self.rules, (stretch.from_mm, stretch.to_mm)
        core, bend, calcified = core_of(donor, *span), donor.bend_mm(*span), float(donor.calcified_pct_between(*span))
        return Candidate(
            stretch,
            bend,
            calcified,
            float(donor.at_places(donor.depths_mm)[donor.within(*span)].mean()),
            core,
            core.size_mm(rules.core_under_surface_mm),
            bend <= rules.straight_within_mm,
            calcified < rules.clear_under_pct,
            tuple(core.packed(grafts, rules.core_under_surface_mm)),
        )

    def _carved(self, best: Candidate, stretch: Stretch, taken: list[Stretch]) -> list[Piece]:
        donor, under = self.site.donors[stretch.cartilage], self.rules.core_under_surface_mm
        deeper = (under + extra for extra in np.arange(2, -0.1, -0.25).tolist())
        depth = next((mm for mm in deeper if len(best.core.packed(best.holds, mm)) == len(best.holds)), under)
        start, end = self._widest(best, donor, taken)
        pieces = []
        for graft, place in best.core.packed(best.holds, depth).items():
            spare, across = end - start - graft.length_mm, 2 * (depth - under)
            verdict, reason = judged(spare, across, donor.error_mm(end, donor.free([])))
            piece = Piece(graft.name, _size(graft), verdict, spare, across, reason, (donor.name,), (stretch,))
            piece = replace(piece, calcified_pct=best.calcified_pct, corners_mm=best.core.corners_mm(graft, place))
            pieces.append(piece if best.is_straight and best.is_clear else self._unfit(piece, best, donor))
        return pieces

    def _widest(self, best: Candidate, donor: Donor, taken: list[Stretch]) -> tuple[float, float]:
        """The stretch grown for as long as it stays straight and clear, and holds the same grafts."""
        start, end = best.stretch.from_mm, best.stretch.to_mm
        first, last = next(run for run in runs_in(donor.free(taken)) if run[0] <= start and end <= run[1])
        for before, after in ((1, 0), (0, 1)) * _MOST_GROWTH_MM:
            longer = Stretch("", donor.name, max(first, start - before), min(last, end + after))
            tried = self._candidate(donor, longer, best.holds)
            if tried.is_straight and tried.is_clear and tried.holds == best.holds:
                start, end = longer.from_mm, longer.to_mm
        return start, end

    def _unfit(self, piece: Piece, best: Candidate, donor: Donor) -> Piece:
        """There is room, but the stretch is bent or calcified."""
        rules, places = self.rules, np.arange(best.stretch.from_mm, best.stretch.to_mm + 0.1, 2.0).tolist()
        good = (
            end - start
            for start in places
            for end in places
            if start < end < start + best.stretch.length_mm
            and donor.calcified_pct_between(start, end) < rules.clear_under_pct
            and donor.bend_mm(start, end) <= rules.straight_within_mm
        )
        bend = np.ceil(10 * best.bend_mm) / 10
        faults = [f"bends by {bend:.1f} mm (the limit is {rules.straight_within_mm:g})"] * (not best.is_straight)
        faults += [f"is {best.calcified_pct:.0f}% calcified (the limit is {rules.clear_under_pct:g})"] * (
            not best.is_clear
        )
        return replace(
            piece,
            verdict="short",
            spare_mm=max(good, default=0.0) - best.stretch.length_mm,
            cause="calcified" if best.is_straight else "curved",
            reason=f"No straight and clear stretch holds it. The best, in {donor.name}, {listed(faults)}.",
        )

    def _without_room(
        self,
        graft: Graft,
        ranked: list[Candidate],
        names: list[str],
        taken: list[Stretch],
        stretch: Stretch | None,
        is_moved: bool,
    ) -> Piece:
        sources, stretches = ((stretch.cartilage,), (stretch,)) if stretch else (tuple(names), ())
        piece = Piece(graft.name, _size(graft), "short", 0.0, None, "", sources, stretches)
        if not ranked:
            runs = [longest_run(self.site.donors[name].free(taken)) for name in names if name in self.site.donors]
            longest = stretch.length_mm if stretch else max((end - start for start, end in runs), default=0.0)
            needed = max(graft.length_mm, 0 if is_moved else self.rules.shortest_harvest_mm)
            reason = f"The longest stretch is {longest:.0f} mm, of the {needed:g} mm needed."
            return replace(piece, spare_mm=longest - needed, cause="cuts" if is_moved else "too_short", reason=reason)
        under, thinner = self.rules.core_under_surface_mm, min(graft.width_mm, graft.thickness_mm)
        largest = sorted(ranked, key=lambda candidate: -candidate.core_mm[0] * candidate.core_mm[1])[:20]
        for less in np.arange(0.5, max(graft.width_mm, graft.thickness_mm) + 0.5, 0.5).tolist():
            smaller = Graft("", 1, max(graft.width_mm - less, 0.25), max(graft.thickness_mm - less, 0.25))
            if less > thinner + 20 or any(candidate.core.packed([smaller], under) for candidate in largest):
                break
        reason = (
            f"No straight core of {graft.width_mm:g} x {graft.thickness_mm:g} mm is there: it lacks {less:g} mm across."
        )
        return replace(piece, spare_mm=-less, spare_across_mm=-less, cause="too_thin", reason=reason)

    def _with_offers(self, piece: Piece, names: list[str]) -> Piece:
        offers = (
            "Splicing: build it from two shorter or thinner layers.",
            "Another cartilage: see the ranking"
            + ("." if len({name[0] for name in names}) > 1 else ", or try the other side."),
        )
        if unseen := [name for name in names if self.site.is_unseen(name)]:
            reason = f"{piece.reason} The scan does not show all of {listed(unseen)}."
            return replace(piece, verdict="cannot_tell", reason=reason, offers=offers)
        return replace(piece, offers=offers)


def _size(graft: Graft) -> tuple[float, float, float]:
    return graft.length_mm, graft.width_mm, graft.thickness_mm
