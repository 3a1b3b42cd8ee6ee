"""Fit a piece that needs one unbroken stretch of enough length and section: the helix, and its kin."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from slenderseg.harvest.donor import STEP_MM, Donor, longest_run, runs_in
from slenderseg.harvest.pieces import ACROSS_ERROR_MM, VERDICTS, Piece, Stretch, judged
from slenderseg.harvest.site import Site
from slenderseg.harvest.technique import Strip


def fit_strip(site: Site, strip: Strip, length_mm: float, name: str, taken: list[Stretch]) -> Piece:
    """The best place in the cartilage `name`. If there is none, the longest stretch that there is."""
    needed = length_mm, strip.width_mm, strip.thickness_mm
    piece = Piece(strip.name, needed, "short", -length_mm, None, "", (name,))
    if donor := site.donors.get(name):
        size, clear = _surpluses(donor, strip)
        runs = [run for run in runs_in(donor.free(taken) & (size >= 0) & (clear >= 0)) if run[1] - run[0] >= length_mm]
        if runs:
            return min((_placed(piece, donor, strip, run, taken) for run in runs), key=preference)
        piece = _too_little(piece, donor, strip, taken)
    if donor and not site.is_unseen(name):
        return piece
    cause, reason = site.why_unusable(name)
    verdict = "cannot_tell" if site.is_unseen(name) else piece.verdict
    seen = f" It shows {length_mm + piece.spare_mm:.0f} usable mm of the {length_mm:.0f} needed." * bool(donor)
    return replace(piece, verdict=verdict, cause=cause, reason=reason + seen)


def fit_between_cuts(site: Site, strip: Strip, length_mm: float, stretch: Stretch, taken: list[Stretch]) -> Piece:
    """The verdict on cuts that a person has set. The spare counts the usable cartilage beyond them."""
    donor, needed = site.donors[stretch.cartilage], (length_mm, strip.width_mm, strip.thickness_mm)
    surplus = np.minimum(*_surpluses(donor, strip))
    usable = donor.free(taken) & (surplus >= 0)
    start, end = longest_run(usable & donor.within(stretch.from_mm, stretch.to_mm))
    piece = Piece(strip.name, needed, "short", end - start - length_mm, None, "", (donor.name,), (stretch,), "cuts")
    if piece.spare_mm < 0:
        reason = f"The cuts in {donor.name} leave {end - start:.0f} usable mm of the {length_mm:.0f} needed."
        piece = replace(piece, reason=reason)
    else:
        run = next(run for run in runs_in(usable) if run[0] <= start and end <= run[1])
        across = float(_least_in_windows(surplus[donor.within(start, end)], length_mm).max())
        piece = _judged(piece, donor, strip, run, across)
    return replace(piece, calcified_pct=float(donor.calcified_pct_between(stretch.from_mm, stretch.to_mm)))


def preference(piece: Piece) -> tuple[int, int, float]:
    return VERDICTS.index(piece.verdict), int((piece.calcified_pct or 0) // 5), -round(piece.spare_mm, 2)


def _surpluses(donor: Donor, strip: Strip) -> tuple[np.ndarray, np.ndarray]:
    """At each place, by how much the section exceeds the piece's: in all, and clear of calcification."""
    thinner, wider = sorted((strip.width_mm, strip.thickness_mm))
    size = np.minimum(donor.widths_mm - wider, donor.thicknesses_mm - thinner)
    return donor.at_places(size), donor.at_places(np.minimum(donor.clear_mm, 100) - thinner)


def _least_in_windows(surplus: np.ndarray, length_mm: float) -> np.ndarray:
    return sliding_window_view(surplus, int(np.ceil(length_mm / STEP_MM - 1e-6)) + 1).min(axis=1)


def _placed(piece: Piece, donor: Donor, strip: Strip, run: tuple[float, float], taken: list[Stretch]) -> Piece:
    """Where it is thick enough beyond doubt, then least calcified, then next to another cut, then near the rib."""
    length = np.ceil(piece.needed_mm[0] / STEP_MM - 1e-6) * STEP_MM
    across = _least_in_windows(np.minimum(*_surpluses(donor, strip))[donor.within(*run)], length)
    starts = run[0] + STEP_MM * np.arange(len(across))
    calcified = donor.calcified_pct_between(starts, starts + length)
    gaps = [np.maximum(starts - s.to_mm, s.from_mm - starts - length) for s in taken if s.cartilage == donor.name]
    is_apart = np.min(gaps, axis=0) > STEP_MM if gaps else np.zeros(len(starts), bool)
    best = np.lexsort((starts, np.ceil(calcified / 2), is_apart, calcified // 5, across < ACROSS_ERROR_MM))[0]
    stretch = Stretch(piece.name, donor.name, float(starts[best]), float(starts[best] + length))
    piece = replace(piece, stretches=(stretch,), calcified_pct=float(calcified[best]))
    return _judged(piece, donor, strip, run, float(across[best]))


def _judged(piece: Piece, donor: Donor, strip: Strip, run: tuple[float, float], across_mm: float) -> Piece:
    spare = run[1] - run[0] - piece.needed_mm[0]
    verdict, reason = judged(spare, across_mm, donor.error_mm(run[1], _surpluses(donor, strip)[0] >= 0))
    return replace(piece, verdict=verdict, spare_mm=spare, spare_across_mm=across_mm, reason=reason, cause=None)


def _too_little(piece: Piece, donor: Donor, strip: Strip, taken: list[Stretch]) -> Piece:
    length, between, (size, clear) = piece.needed_mm[0], donor.free([]), _surpluses(donor, strip)
    limits = {"too_thin": size >= 0, "calcified": (clear >= 0) | (size < 0), "taken": donor.free(taken)}

    def longest(*causes: str) -> tuple[float, float]:
        return longest_run(np.logical_and.reduce([between, *(limits[cause] for cause in causes)]))

    start, end = longest(*limits)
    gains = {cause: np.ptp(longest(*(set(limits) - {cause}))) - (end - start) for cause in limits}
    words = {
        "too_thin": f"{'its tip' if donor.ends_at == 'tip' and size[-1] < 0 else 'part of it'} is too thin "
        f"(under {strip.width_mm:g} x {strip.thickness_mm:g} mm)",
        "calcified": "calcification breaks it up",
        "taken": "other pieces take part of it",
    }
    cause = "too_short" if np.ptp(longest()) < length else min(limits, key=lambda c: (-gains[c], np.ptp(longest(c))))
    why = [f"it is {donor.length_mm:.0f} mm long, and {np.ptp(longest()):.0f} mm without its stumps"]
    why += [words[other] for other in limits if other == cause or gains[other] >= 1]
    reason = f"{donor.name} gives {end - start:.0f} of the {length:.0f} mm needed: {'; '.join(why)}."
    if end <= start:
        return replace(piece, cause=cause, reason=reason)
    return replace(
        piece,
        spare_mm=end - start - length,
        cause=cause,
        reason=reason,
        stretches=(Stretch(piece.name, donor.name, start, end),),
        calcified_pct=float(donor.calcified_pct_between(start, end)),
    )
