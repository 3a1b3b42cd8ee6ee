"""Reasons to doubt a cartilage, from how the twenty lie together."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from slenderseg.cartilage.anatomy import number_of, opposite
from slenderseg.cartilage.measures import Cartilage, cage_scale
from slenderseg.cartilage.outer_ends import ending_inwards

WRONG_SIDE = "it lies on the other side of the midline"
OUT_OF_ORDER = "it is out of order with a neighbour"
UNEVEN_LEVEL = "it is not level with the same number on the other side"
WIDE_STEP = "it is far from a neighbour, so one may have been skipped"
MISSING_ABOVE = "a cartilage above it was not found, so the count may be off"
NO_COUNT = "neither the first rib nor the sternal angle is there to count from"
UNEQUAL_LENGTH = "its length is unlike that on the other side"
ENDS_IN_NEIGHBOUR = "its outer end meets another cartilage and not a rib, so it may be too short"
ENDS_INWARDS = "its outer end lies inwards of the one above, so it may stop short of its rib"
MAY_HOLD_A_NEIGHBOUR = "another cartilage ends against it, so part of it may belong to that one"
MIXED_ABOVE = "two cartilages above it may be mixed up, so the count may be off"
SHORT_ABOVE = "a cartilage above it may stop short of its rib, so the count may be off"
NO_CENTERLINE = "no centerline could be traced, so it has no length"
NOT_FOUND = "it should be in the scan but was not found"
AS_DARK_AS_MUSCLE = "it is about as dark as muscle, so it may be an empty bed"
HOLDS_METAL = "it holds metal, so its size may be wrong"
LIKE_A_TUBE = "part of it is as bright and even as a tube, so it may run on along a drain or a catheter"
THICK_SLICES = "the slices are too thick to place its ends"
COARSE_OUTLINE = "the slices are too thick to give its size"
UNSURE_NUMBER = "the model is unsure of its number"
UNSURE_EXTENT = "the model is unsure of its extent"
MODEL_DOUBTS = (UNSURE_NUMBER, UNSURE_EXTENT)
GLIMPSED = "a little of it may show, but the model was too unsure to draw it"

_THICK_SLICE_MM, _FIRST_STEEP = 4.0, 6
_COARSEST_MM = (6.0, 4.0, 6.0)
"""Sagittal, coronal and axial, in an adult. A cartilage is thinnest from front to back."""
_DARKEST_HU = 65.0

Doubts = Iterator[tuple[str, str]]


def anatomical_doubts(
    cartilages: dict[str, Cartilage],
    body_midline_x: float,
    has_count: bool,
    upright_slices_mm: tuple[float, ...],
    met_at_outer_ends: dict[str, str],
    with_metal: list[str],
    with_a_tube: list[str],
) -> dict[str, tuple[str, ...]]:
    centres = {name: c.centre_mm for name, c in cartilages.items() if c.centre_mm is not None}
    uncut = {name: centre for name, centre in centres.items() if cartilages[name].status != "truncated"}
    doubts = [
        *_sides(centres, midline_x(cartilages, body_midline_x)),
        *_order(uncut),
        *_levels(uncut),
        *_count(cartilages, has_count),
        *_lengths(cartilages),
        *_outer_ends(cartilages, met_at_outer_ends),
        *_inward_ends(cartilages),
        *_densities(cartilages),
        *((name, HOLDS_METAL) for name in _unreviewed(cartilages) if name in with_metal),
        *((name, LIKE_A_TUBE) for name in _unreviewed(cartilages) if name in with_a_tube),
        *_slices(cartilages, max(upright_slices_mm)),
        *_sizes(cartilages, upright_slices_mm),
    ]
    return {name: tuple(dict.fromkeys(reason for whose, reason in doubts if whose == name)) for name in cartilages}


def midline_x(cartilages: dict[str, Cartilage], otherwise: float) -> float:
    centres = {name: c.centre_mm for name, c in cartilages.items() if c.centre_mm is not None}
    middles = [(centres[name][0] + centres[opposite(name)][0]) / 2 for name in centres if opposite(name) in centres]
    return float(np.median(middles)) if middles else otherwise


def _sides(centres: dict[str, np.ndarray], midline: float) -> Doubts:
    for name, centre in centres.items():
        if (centre[0] > midline) != (name[0] == "L"):
            yield name, WRONG_SIDE


def _order(centres: dict[str, np.ndarray]) -> Doubts:
    for side in "LR":
        pairs = list(pairwise(name for name in centres if name[0] == side))
        drops = [(centres[a][2] - centres[b][2]) / (number_of(b) - number_of(a)) for a, b in pairs]
        for (upper, lower), drop in zip(pairs, drops, strict=True):
            if drop <= 0:
                yield from ((upper, OUT_OF_ORDER), (lower, OUT_OF_ORDER))
            elif number_of(lower) <= 6 and len(drops) >= 4 and drop > 1.65 * np.median(drops):
                yield from ((upper, WIDE_STEP), (lower, WIDE_STEP))


def _levels(centres: dict[str, np.ndarray]) -> Doubts:
    """The free ones differ too much in length to be compared, so they go with the 7th."""
    for name, centre in centres.items():
        if opposite(name) in centres and (number := number_of(name)) <= 7:
            gaps = {other: abs(at[2] - centre[2]) for other, at in centres.items() if other[0] != name[0]}
            if gaps[opposite(name)] > 2 * min(gaps.values()) + 2:
                yield from ((other, UNEVEN_LEVEL) for other in centres if min(number_of(other), 7) == number)


def _count(cartilages: dict[str, Cartilage], has_count: bool) -> Doubts:
    found = [name for name, cartilage in cartilages.items() if cartilage.volume_ml]
    absent = [name for name, cartilage in cartilages.items() if cartilage.status == "absent" and not cartilage.reviewed]
    yield from ((name, NOT_FOUND) for name in absent)
    for name in found:
        if not has_count:
            yield name, NO_COUNT
        elif any(other[0] == name[0] and number_of(other) < number_of(name) for other in absent):
            yield name, MISSING_ABOVE


def _lengths(cartilages: dict[str, Cartilage]) -> Doubts:
    """A cut-off length is a lower bound, so it can show that its opposite is shorter, but not that it is longer."""
    lengths = {name: c.length_mm for name, c in cartilages.items() if c.status != "fragmented" and c.length_mm}
    for name, cartilage in cartilages.items():
        if cartilage.volume_ml and cartilage.length_mm is None:
            yield name, NO_CENTERLINE
        if cartilage.status == "complete" and name in lengths:
            other_mm = lengths.get(opposite(name), 0)
            if other_mm - lengths[name] > max(12, 0.18 * other_mm):
                yield from ((name, UNEQUAL_LENGTH), (opposite(name), UNEQUAL_LENGTH))


def _outer_ends(cartilages: dict[str, Cartilage], met: dict[str, str]) -> Doubts:
    """An outer part that is given to the next cartilage takes that one's rib, and can shift the numbers below."""
    unreviewed = _unreviewed(cartilages)
    for name, other in met.items():
        if name in unreviewed:
            lowest = max(number_of(name), number_of(other))
            yield name, ENDS_IN_NEIGHBOUR
            if other in unreviewed:
                yield other, MAY_HOLD_A_NEIGHBOUR
            yield from ((one, MIXED_ABOVE) for one in _below(name[0], lowest, unreviewed))


def _inward_ends(cartilages: dict[str, Cartilage]) -> Doubts:
    """Its outer part may carry the next number, even where the two do not meet."""
    unreviewed = _unreviewed(cartilages)
    for name in ending_inwards(cartilages):
        if name in unreviewed:
            yield name, ENDS_INWARDS
            yield from ((one, SHORT_ABOVE) for one in _below(name[0], number_of(name), unreviewed))


def _below(side: str, number: int, names: list[str]) -> list[str]:
    return [one for one in names if one[0] == side and number_of(one) > number]


def _densities(cartilages: dict[str, Cartilage]) -> Doubts:
    """Soft tissue in the shape of a harvested cartilage can convince both networks."""
    for name, cartilage in cartilages.items():
        if cartilage.mean_hu is not None and cartilage.mean_hu < _DARKEST_HU and not cartilage.reviewed:
            yield name, AS_DARK_AS_MUSCLE


def _slices(cartilages: dict[str, Cartilage], slice_mm: float) -> Doubts:
    """From the 6th down, cartilages climb side by side, and thick slices merge their ends for both networks alike."""
    if slice_mm > _THICK_SLICE_MM + 0.01:
        yield from ((name, THICK_SLICES) for name in _unreviewed(cartilages) if number_of(name) >= _FIRST_STEEP)


def _sizes(cartilages: dict[str, Cartilage], slices_mm: tuple[float, ...]) -> Doubts:
    scale = min(1.0, cage_scale(cartilages.values()))
    if any(step > scale * coarsest + 0.01 for step, coarsest in zip(slices_mm, _COARSEST_MM, strict=True)):
        yield from ((name, COARSE_OUTLINE) for name in _unreviewed(cartilages))


def _unreviewed(cartilages: dict[str, Cartilage]) -> list[str]:
    return [name for name, cartilage in cartilages.items() if cartilage.volume_ml and not cartilage.reviewed]
