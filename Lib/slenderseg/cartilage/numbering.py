"""Number all cartilages together, so that one that is missing, cut off or mistaken does not shift the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import PER_SIDE

_OUT_OF_ORDER, _SKIPPED, _NO_ROOM = 12.0, 1.5, 10.0
_NOT_LEVEL = (4, 4, 4, 4, 1, 1, 1, 1, 1, 1)
"""By number. The lower ones crowd the sternum, where a 5th can meet the other side's 6th."""
_STEPS = np.arange(PER_SIDE) - np.arange(PER_SIDE)[:, None]
_NEAREST_NEIGHBOUR_MM = (19, 19, 17, 14, 14, 0, 0, 0, 0, 0)
"""By number, a little under the least in the tracings. The lower ones lie too close to be told apart this way."""
_USUAL_SPACE_MM = np.array([38, 39, 34, 29, 21])
"""Below each of the 1st to 5th: the medians in the tracings of the training scans."""
_ROOM_FOR_ANOTHER = (1.25, 1.55)
"""In usual spaces: surely none, and perhaps."""


@dataclass(frozen=True)
class Strand:
    """A cartilage or a piece of one, not yet numbered."""

    side: str
    line_mm: np.ndarray
    """From the rib inwards."""
    chances: np.ndarray
    """The network's, for each number from 1 to 10."""
    bulk: float = 1.0
    """Up to 1 for a whole cartilage. A scrap may be false, and must not push whole ones out of their numbers."""


def numbered(strands: list[Strand], scale: float) -> list[tuple[int, float]]:
    """Each strand's number, and how sure it is against the best cage that numbers it otherwise."""
    own = np.array([-np.log(s.chances + 0.01) * min(1, curves.length(s.line_mm) / (30 * scale)) for s in strands])
    pairs = _pair_costs(strands, scale)
    every = np.arange(len(strands))

    def costs(cages: np.ndarray) -> np.ndarray:
        between = pairs[every[:, None], every, cages[:, :, None], cages[:, None]]
        return own[every, cages].sum(axis=1) + between.sum(axis=(1, 2))

    is_left, best = np.array([strand.side == "L" for strand in strands]), own.argmin(axis=1)
    heights = np.array([strand.line_mm[0, 2] for strand in strands])
    while True:
        others = np.array(list(_changes(best, is_left, heights)))
        extra = costs(others) - costs(best[None])
        if extra.min() > -1e-6:
            margins = np.where(others != best, extra[:, None], np.inf).min(axis=0)
            return list(zip((best + 1).tolist(), (1 / (1 + np.exp(-margins))).tolist(), strict=True))
        best = others[extra.argmin()]


def _changes(numbers: np.ndarray, is_left: np.ndarray, heights: np.ndarray) -> Iterator[np.ndarray]:
    """One strand, or a run of them on one side or both, a number up or down."""
    groups = list(np.eye(len(numbers), dtype=bool))
    for side in (is_left, ~is_left, np.ones_like(is_left)):
        levels = [-np.inf, *np.sort(heights[side])]
        groups += [side & (heights > low) & (heights <= high) for low, high in combinations(levels, 2)]
        groups += [side & (numbers >= low) & (numbers < high) for low, high in combinations(range(PER_SIDE + 1), 2)]
    for group in np.unique(groups, axis=0):
        for changed in (numbers + group, numbers - group):
            if changed.min() >= 0 and changed.max() < PER_SIDE:
                yield changed


def _pair_costs(strands: list[Strand], scale: float) -> np.ndarray:
    costs = np.zeros((len(strands), len(strands), PER_SIDE, PER_SIDE))
    lines = [curves.every(strand.line_mm, 3.0) for strand in strands]
    drops = np.full((len(strands),) * 2, np.nan)
    for a, b in combinations(range(len(strands)), 2):
        if strands[a].side == strands[b].side:
            drop = _drop(lines[a], lines[b], scale)
            if not _are_one(strands[a], strands[b], abs(drop) / scale):
                drops[a, b], drops[b, a] = drop, -drop
        elif _meet_at_sternum(lines[a], lines[b], scale):
            costs[a, b] = _NOT_LEVEL[max(strands[one].chances.argmax() for one in (a, b))] * (_STEPS != 0)
    below = np.where(drops > 0, drops, np.inf)
    nearest = below.min(axis=1)
    usual = np.median(nearest[np.isfinite(nearest)]) if np.isfinite(nearest).any() else 0
    for a, b in np.argwhere(np.isfinite(below)):
        # Only a space of the usual size says that nothing is missing from it.
        are_neighbours = below[a, b] == nearest[a] and nearest[a] < 1.15 * usual
        costs[a, b] = _OUT_OF_ORDER * (_STEPS <= 0) + _SKIPPED * are_neighbours * (_STEPS > 1)
        costs[a, b] *= min(strands[a].bulk, strands[b].bulk)
    for a, b, tightness in _upper_spaces(strands, lines, below):
        bulk = min(1, 2 * strands[a].bulk, 2 * strands[b].bulk)
        costs[a, b, : len(tightness)] += _NO_ROOM * bulk * tightness[:, None] * (_STEPS[: len(tightness)] > 1)
    return costs


def _upper_spaces(
    strands: list[Strand], lines: list[np.ndarray], below: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Neighbours, and for each number of the upper one, how surely no cartilage fits between them.

    The network can miscount a whole run with confidence, so this must outweigh several of its chances.
    """
    # Spaces narrow towards the sternum, so one beside a stump says nothing.
    spaces = [
        (a, int(b))
        for a, b in enumerate(below.argmin(axis=1))
        if np.isfinite(below[a, b]) and 0.9 < len(lines[b]) / len(lines[a]) < 2.2
    ]
    # The cage's own scale comes from its width, which a short scan understates.
    sizes = [
        below[a, b] / _USUAL_SPACE_MM[likeliest]
        for a, b in spaces
        if (likeliest := strands[a].chances.argmax()) < len(_USUAL_SPACE_MM)
    ]
    if len(sizes) >= 4:
        for a, b in spaces:
            yield a, b, np.interp(below[a, b] / (np.median(sizes) * _USUAL_SPACE_MM), _ROOM_FOR_ANOTHER, (1, 0))


def _are_one(one: Strand, other: Strand, apart_mm: float) -> bool:
    """Two lines through a broad 1st, or the branches of a fork, must not push the rest down a number."""
    likeliest = one.chances.argmax()
    return bool(likeliest == other.chances.argmax() and apart_mm < _NEAREST_NEIGHBOUR_MM[likeliest])


def _drop(upper: np.ndarray, lower: np.ndarray, scale: float) -> float:
    """How far the second runs below the first. NaN if they do not run side by side, as two stumps of one do not."""
    if len(lower) > len(upper):
        return -_drop(lower, upper, scale)
    distances = np.linalg.norm(lower[:, None] - upper, axis=2)
    nearest = distances.argmin(axis=1)
    offsets = lower - upper[nearest]
    ahead = np.abs(np.sum(offsets * curves.tangents(upper)[nearest], axis=1))
    beside = offsets[(ahead < 0.5 * distances.min(axis=1)) & (distances.min(axis=1) > 6 * scale)]
    if len(beside) < max(3, 0.3 * len(lower)):
        return np.nan
    return float(-np.sign(np.median(beside[:, 2])) * np.median(np.linalg.norm(beside, axis=1)))


def _meet_at_sternum(one: np.ndarray, other: np.ndarray, scale: float) -> bool:
    across, _, up = np.abs(one[-1] - other[-1]) / scale
    return bool(across < 45 and up < 6 and abs(one[0, 2] - other[0, 2]) < 20 * scale)
