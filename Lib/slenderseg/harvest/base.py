"""Fit the rigid base of an ear framework on one cartilage, or on two with their bridge."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from slenderseg.cartilage.solid import LARGEST_GAP_MM
from slenderseg.harvest import outline
from slenderseg.harvest.outline import JOINED, LOWER, UPPER, Cover
from slenderseg.harvest.pieces import END_ERROR_MM, Layout, MovedCuts, Piece, Stretch, judged, listed
from slenderseg.harvest.plate import Plate
from slenderseg.harvest.technique import EarRules

NAME = "base"
MOST_SPARE_MM = 12.0
_FINEST_MM = 0.25


class BaseFitter:
    def __init__(self, plate: Plate, rules: EarRules, height_mm: float, width_mm: float) -> None:
        self.plate, self.rules, self.height_mm, self.width_mm = plate, rules, height_mm, width_mm
        self.names = tuple(donor.name for donor in plate.donors)
        self._stumps = [donor.between_stumps_mm for donor in plate.donors]
        self._limit = rules.base_most_uncovered_pct / 100
        self._whole = plate.cover(self._stumps, rules.base_thinnest_mm)

    def has_room(self) -> bool:
        return self._pose(self._whole, 0, 0) is not None

    def fit(self) -> Piece:
        piece = self._fit(self._whole)
        return piece if piece.feasible or piece.cause else self._explained(piece)

    def fit_between_cuts(self, unmoved: Piece, moved: MovedCuts) -> Piece:
        """The verdict on cuts that a person has set. The spare counts the cartilage beyond them."""
        spans = {stretch.cartilage: (stretch.from_mm, stretch.to_mm) for stretch in unmoved.stretches}
        spans |= {name: moved[NAME, name] for name in self.names if (NAME, name) in moved}
        stretches = tuple(Stretch(NAME, name, *span) for name, span in spans.items())
        cover = self.plate.cover([spans.get(name, (0, -1)) for name in self.names], self.rules.base_thinnest_mm)
        piece = self._fit(cover, unmoved.layout.pose if unmoved.layout else None)
        if not unmoved.feasible:
            return replace(unmoved, stretches=stretches, layout=piece.layout, spare_mm=piece.spare_mm)
        if piece.feasible:
            unmoved = replace(unmoved, stretches=stretches, layout=piece.layout, calcified_pct=piece.calcified_pct)
            return self._judged(unmoved)
        return replace(piece, stretches=stretches, cause="cuts", reason=f"Between these cuts, {piece.reason}")

    def _fit(self, cover: Cover, known: np.ndarray | None = None) -> Piece:
        height, width, rules = self.height_mm, self.width_mm, self.rules
        growth, pose = _largest(lambda mm: self._pose(cover, mm, mm, known), 4 - width, MOST_SPARE_MM)
        pose, share = outline.best_pose(cover, height, width, first=pose if known is None else known)
        if growth >= 0 and share > self._limit:
            # A gap can be too much of this outline and little enough of a larger one, which is then cut instead.
            more = next(mm for mm in (*np.arange(1, growth), growth) if self._pose(cover, mm, mm, known) is not None)
            height, width = height + more, width + more
            pose, share = outline.best_pose(cover, height, width, first=self._pose(cover, more, more, known))
        stretches, thickness, calcified = self._under(cover, height, width, pose)
        layout = Layout(height, width, pose, 100 * share, thickness)
        needed = self.height_mm, self.width_mm, rules.base_thickness_mm
        piece = Piece(NAME, needed, "short", growth, growth, "", self.names, stretches, None, calcified, layout)
        if growth < 0:
            largest = f"{self.height_mm + growth:.1f} x {self.width_mm + growth:.1f} mm"
            reason = f"{100 * share:.1f}% of a {height:g} x {width:g} mm base is uncovered"
            return replace(
                piece, reason=f"{reason}; the largest that fits is {largest}." if stretches else f"{reason}."
            )
        longer, _ = _largest(lambda mm: self._pose(cover, mm, 0, pose), growth, 2 * MOST_SPARE_MM)
        piece = replace(piece, spare_mm=longer, spare_across_mm=min(growth, thickness - rules.base_thickness_mm))
        if thickness < rules.base_thickness_mm:
            reason = f"The cartilage is too thin: {thickness:.1f} mm of the {rules.base_thickness_mm:g} mm needed."
            return replace(piece, cause="too_thin", reason=reason)
        return self._judged(piece)

    def _judged(self, piece: Piece) -> Piece:
        assert piece.layout
        across = min(float(piece.spare_across_mm or 0), piece.layout.thickness_mm - self.rules.base_thickness_mm)
        verdict, reason = judged(piece.spare_mm, across, END_ERROR_MM)
        reason += f" {piece.layout.uncovered_pct:.0f}% of it is uncovered."
        if more := piece.layout.width_mm - self.width_mm:
            reason += f" That is of an outline {more:g} mm larger, which reaches across a gap; trimming it bares more."
        return replace(piece, verdict=verdict, spare_across_mm=across, reason=reason)

    def _pose(self, cover: Cover, higher: float, wider: float, known: np.ndarray | None = None) -> np.ndarray | None:
        size = self.height_mm + higher, self.width_mm + wider
        pose, share = outline.best_pose(cover, *size, self._limit + 0.08, known)
        return pose if share <= self._limit else None

    def _under(
        self, cover: Cover, height_mm: float, width_mm: float, pose: np.ndarray
    ) -> tuple[tuple[Stretch, ...], float, float]:
        """The stretches that the outline lies on, their median thickness there, and how much is calcified."""
        plate, points = self.plate, outline.laid(outline.unit_samples(4181), height_mm, width_mm, pose)
        flags, places = cover.at(points), plate.value_at(plate.places_mm, points)
        owners = [(flags & owner) > 0 for owner in (UPPER, LOWER)]
        if not (flags & JOINED).any():
            owners[int(owners[0].sum() >= owners[1].sum())][:] = False
        stretches = tuple(
            Stretch(
                NAME, name, max(start, np.floor(places[own].min() - 0.5)), min(end, np.ceil(places[own].max() + 0.5))
            )
            for name, own, (start, end) in zip(self.names, owners, self._stumps, strict=False)
            if own.any()
        )
        whole, clear = (plate.value_at(values, points) for values in (plate.thicknesses_mm, plate.clear_mm))
        thickness = float(np.median(whole[owners[0] | owners[1]])) if stretches else 0.0
        return stretches, thickness, float(100 * (whole - clear).sum() / max(whole.sum(), 1e-9))

    def _explained(self, piece: Piece) -> Piece:
        plate, names = self.plate, listed(self.names)
        with_calcium = plate.cover(self._stumps, self.rules.base_thinnest_mm, calcified_too=True)
        if self._pose(with_calcium, 0, 0) is not None:
            cause, why = "calcified", f"Calcification in {names} is in the way"
        elif plate.gap_mm > LARGEST_GAP_MM + 1e-3:
            gap = f", by {plate.gap_mm:.0f} mm or more" * bool(np.isfinite(plate.gap_mm))
            cause, why = "apart", f"{names} lie apart{gap}, with no bridge"
        elif len(self.names) == 2 and self._pose(_without_gaps(with_calcium), 0, 0) is not None:
            cause, why = "apart", f"{names} lie apart beside their bridge"
        else:
            cause, why = "too_small", f"{names} {'are' if len(self.names) == 2 else 'is'} too small"
        return replace(piece, cause=cause, reason=f"{why}: {piece.reason}")


def _largest(fits: Callable[[float], np.ndarray | None], low: float, high: float) -> tuple[float, np.ndarray | None]:
    """The most growth that fits, and its pose. It is sought from above, so that a larger ear is never easier."""
    for growth in (*np.arange(high, low, -3.0), low):
        if (pose := fits(growth)) is not None:
            break
        high = growth
    while high - growth > _FINEST_MM:
        middle = np.floor((growth + high) / 2 / _FINEST_MM + 0.5) * _FINEST_MM
        if not growth < middle < high:
            break
        if (better := fits(middle)) is None:
            high = middle
        else:
            growth, pose = middle, better
    return float(growth), pose


def _without_gaps(cover: Cover) -> Cover:
    reach = 12 / cover.pixel_mm
    grown = np.pad(cover.flags > 0, int(reach) + 1)
    grown = ndimage.distance_transform_edt(~grown) <= reach
    closed = (ndimage.distance_transform_edt(grown) > reach)[(slice(int(reach) + 1, -int(reach) - 1),) * 2]
    return Cover((closed * UPPER).astype(np.uint8), cover.pixel_mm)
