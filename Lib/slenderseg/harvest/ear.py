"""Share out one side's cartilages among the pieces of an ear framework."""

from dataclasses import replace
from functools import cached_property

from slenderseg.cartilage.anatomy import PER_SIDE
from slenderseg.harvest import base
from slenderseg.harvest.base import BaseFitter
from slenderseg.harvest.pieces import VERDICTS, MovedCuts, Piece, Stretch, listed
from slenderseg.harvest.plate import Plate, plate_of
from slenderseg.harvest.request import Request
from slenderseg.harvest.site import Site
from slenderseg.harvest.strips import fit_between_cuts, fit_strip, preference
from slenderseg.harvest.technique import FIRST_FREE, EarRules, Strip

_HIGHEST_DONOR = 5
_GROWN_UP_YEARS = 18


class EarPlanner:
    def __init__(self, site: Site, request: Request, rules: EarRules, side: str) -> None:
        self.site, self.request, self.rules, self.side = site, request, rules, side
        height, width = float(request.ear_height_mm or 0), float(request.ear_width_mm or 0)
        self._base_size = height - rules.skin_allowance_mm, width - rules.skin_allowance_mm
        given = {"helix": request.helix_mm}
        self._lengths = {strip: given.get(strip.name) or strip.per_ear_height * height for strip in rules.strips}

    @cached_property
    def plate(self) -> Plate | None:
        return self._plate(self.rules.base_from)

    def pieces(self, moved: MovedCuts) -> list[Piece]:
        pieces = [self._base]
        if self.plate and any(name == base.NAME for name, _ in moved):
            pieces = [BaseFitter(self.plate, self.rules, *self._base_size).fit_between_cuts(self._base, moved)]
        set_by_hand = [Stretch(*key, *span) for key, span in moved.items()]
        for strip, length in self._lengths.items():
            taken = _stretches(pieces)
            if own := [stretch for stretch in set_by_hand if stretch.name == strip.name]:
                piece, best = (
                    fit_between_cuts(self.site, strip, length, own[0], taken),
                    self._strip(strip, pieces, taken),
                )
                if not piece.feasible and not best.feasible:
                    # No cuts would do, so the cuts are not the cause.
                    piece = replace(piece, verdict=best.verdict, cause=best.cause, reason=best.reason)
                pieces.append(piece)
            else:
                pieces.append(self._strip(strip, pieces, [*taken, *set_by_hand]))
        return pieces

    def with_offers(self, pieces: list[Piece], age_years: float | None) -> list[Piece]:
        return [
            piece if piece.feasible else replace(piece, offers=self._offers(piece, pieces, age_years))
            for piece in pieces
        ]

    def _names(self, numbers: tuple[int, ...] | range) -> list[str]:
        return [f"{self.side}{number}" for number in numbers]

    def _plate(self, numbers: tuple[int, ...]) -> Plate | None:
        donors = tuple(self.site.donors[name] for name in self._names(numbers) if name in self.site.donors)
        return plate_of(donors) if donors else None

    @cached_property
    def _base(self) -> Piece:
        names, needed = self._names(self.rules.base_from), (*self._base_size, self.rules.base_thickness_mm)
        if self.plate:
            piece = replace(BaseFitter(self.plate, self.rules, *self._base_size).fit(), sources=tuple(names))
        else:
            piece = Piece(base.NAME, needed, "short", -needed[0], -needed[1], "", tuple(names))
        lacking = [name for name in names if self.site.is_unseen(name) or name not in self.site.donors]
        if piece.feasible or not lacking:
            return piece
        causes, reasons = zip(*map(self.site.why_unusable, lacking), strict=True)
        verdict = "cannot_tell" if any(map(self.site.is_unseen, lacking)) else piece.verdict
        return replace(piece, verdict=verdict, cause=causes[0], reason=" ".join([*reasons, piece.reason]).strip())

    def _strip(self, strip: Strip, earlier: list[Piece], taken: list[Stretch]) -> Piece:
        if isinstance(strip.source, tuple):
            names = self._names(strip.source)
        elif strip.source == FIRST_FREE:
            names = [self._first_free()]
        else:
            names = list(dict.fromkeys(name for piece in earlier for name in piece.sources))
        tries = [fit_strip(self.site, strip, self._lengths[strip], name, taken) for name in names]
        if isinstance(strip.source, tuple) and (feasible := [piece for piece in tries if piece.feasible]):
            return feasible[0]
        if any(piece.feasible for piece in tries):
            return min(tries, key=preference)
        return min(tries, key=lambda piece: (VERDICTS.index(piece.verdict), -piece.spare_mm))

    def _first_free(self) -> str:
        """The highest below the base that does not reach the sternum."""
        names = self._names(range(min(self.rules.base_from[-1] + 1, PER_SIDE), PER_SIDE + 1))
        for name in names:
            cartilage, donor = self.site.cartilages[name], self.site.donors.get(name)
            is_gone = cartilage.status == "absent" and cartilage.reviewed
            if not is_gone and not (donor and donor.ends_at == "sternum"):
                return name
        return names[-1]

    def _offers(self, piece: Piece, pieces: list[Piece], age_years: float | None) -> tuple[str, ...]:
        if piece.cause == "cuts":
            return ("Move the cuts apart, or reset them.",)
        splice, other = self._for_base() if piece.name == base.NAME else self._for_strip(piece, pieces)
        if piece.verdict == "cannot_tell":
            scan = (
                "A scan that shows all of it would tell." if piece.cause == "cut_off" else "Correct it and plan again."
            )
            return (scan, f"Another cartilage: {other}")
        is_grown = age_years is not None and age_years >= _GROWN_UP_YEARS
        wait = (
            "this patient is grown, so it will not help." if is_grown else "a child's cartilage grows into the teens."
        )
        return f"Splicing: {splice}", f"Another cartilage: {other}", f"Waiting: {wait}"

    def _for_base(self) -> tuple[str, str]:
        other = f"{listed(self._other_bases)} would hold it." if self._other_bases else "no neighbouring pair holds it."
        return "join separate pieces with wire, or patch what is uncovered with offcuts.", other

    @cached_property
    def _other_bases(self) -> list[str]:
        pairs = [tuple(number + by for number in self.rules.base_from) for by in (-1, 1)]
        plates = [self._plate(pair) for pair in pairs if pair[0] >= _HIGHEST_DONOR]
        fitters = [BaseFitter(plate, self.rules, *self._base_size) for plate in plates if plate]
        return [" with ".join(fitter.names) for fitter in fitters if fitter.has_room()]

    def _for_strip(self, piece: Piece, pieces: list[Piece]) -> tuple[str, str]:
        strip = next(strip for strip in self._lengths if strip.name == piece.name)

        def donors_of(length_mm: float, taken: list[Stretch]) -> list[str]:
            names = self._names(range(_HIGHEST_DONOR, PER_SIDE + 1))
            return [name for name in names if fit_strip(self.site, strip, length_mm, name, taken).feasible]

        extra = -piece.spare_mm + self.rules.splice_overlap_mm
        parts = donors_of(extra, _stretches(pieces)) if piece.stretches else []
        whole = donors_of(piece.needed_mm[0], _stretches([other for other in pieces if other is not piece]))
        need = f"it needs {extra:.0f} mm more, overlap included"
        return (
            f"{need}, which is free in {listed(parts)}."
            if parts
            else f"{need}, and no one stretch on this side has that.",
            f"there is room for the whole piece in {listed(whole)}." if whole else "none on this side has room for it.",
        )


def _stretches(pieces: list[Piece]) -> list[Stretch]:
    return [stretch for piece in pieces for stretch in piece.stretches]
