"""Number all cartilages together, so that one that is missing, cut off or mistaken does not shift the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import PER_SIDE
from slenderseg.cartilage.junctions import STEPS, OuterEnd, spacing_misfits

_OUT_OF_ORDER, _SKIPPED, _NO_ROOM = 12.0, 1.5, 10.0
_MISCOUNTED = (0.001, 0.001, *[0.01] * 8)
"""How often the network is sure and wrong, by its number. It knows a 1st or 2nd by sight, and counts the rest."""
_WORST_SPACING = 8.0
"""An outer end may not be at its rib, so no single space settles a count."""
_NOT_LEVEL = (4, 4, 4, 4, 1, 1, 1, 1, 1, 1)
"""By number. The lower ones crowd the sternum, where a 5th can meet the other side's 6th."""
_NEAREST_NEIGHBOUR_MM = (19, 19, 17, 14, 14, 0, 0, 0, 0, 0)
"""By number, a little under the least in the tracings. The lower ones lie too close to be told apart this way."""
_USUAL_SPACE_MM = np.array([38, 39, 34, 29, 21])
"""Below each of the 1st to 5th: the medians in the tracings of the training scans."""
_ROOM_FOR_ANOTHER = (1.25, 1.55)
"""In usual spaces: surely none, and perhaps."""
_NEAR_THE_STERNUM = 0.75
"""How much narrower a space is above one whose outer part is below the scan."""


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
    is_cut: bool = False
    """Whether the scan stops short of its rib."""

    @property
    def likeliest(self) -> int:
        """Its number by the network, less one."""
        return int(self.chances.argmax())


def numbered(strands: list[Strand], scale: float) -> list[tuple[int, float]]:
    """Each strand's number, and how sure it is against the best cage that numbers it otherwise."""
    own = np.array([_own_costs(strand, scale) for strand in strands])
    pairs = _pair_costs(strands, scale) + _junction_costs(strands, scale)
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


def _own_costs(strand: Strand, scale: float) -> np.ndarray:
    chances = strand.chances + _MISCOUNTED[strand.likeliest]
    return -np.log(chances) * min(1, curves.length(strand.line_mm) / (30 * scale))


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
            costs[a, b] = _NOT_LEVEL[max(strands[a].likeliest, strands[b].likeliest)] * (STEPS != 0)
    below = np.where(drops > 0, drops, np.inf)
    nearest = below.min(axis=1)
    usual = np.median(nearest[np.isfinite(nearest)]) if np.isfinite(nearest).any() else 0
    for a, b in np.argwhere(np.isfinite(below)):
        # Only a space of the usual size says that nothing is missing from it.
        are_neighbours = below[a, b] == nearest[a] and nearest[a] < 1.15 * usual
        costs[a, b] = _OUT_OF_ORDER * (STEPS <= 0) + _SKIPPED * are_neighbours * (STEPS > 1)
        costs[a, b] *= min(strands[a].bulk, strands[b].bulk)
    for a, b, tightness in _upper_spaces(strands, lines, below):
        bulk = min(1, 2 * strands[a].bulk, 2 * strands[b].bulk)
        costs[a, b, : len(tightness)] += _NO_ROOM * bulk * tightness[:, None] * (STEPS[: len(tightness)] > 1)
    return costs


def _junction_costs(strands: list[Strand], scale: float) -> np.ndarray:
    """The low cartilages crowd together, and only at their ribs does a harvested one leave a clear gap."""
    costs = np.zeros((len(strands), len(strands), PER_SIDE, PER_SIDE))
    ends = {i: OuterEnd(s.side, s.line_mm[0], s.likeliest) for i, s in enumerate(strands) if not s.is_cut}
    for a, b, misfit in spacing_misfits(ends, scale):
        costs[a, b] = np.minimum(misfit, _WORST_SPACING) * min(1, 4 * strands[a].bulk, 4 * strands[b].bulk)
    return costs


def _upper_spaces(
    strands: list[Strand], lines: list[np.ndarray], below: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Neighbours, and for each number of the upper one, how surely no cartilage fits between them.

    The network can miscount a whole run with confidence, so this must outweigh several of its chances.
    """
    # Spaces narrow towards the sternum, so one beside a stump says nothing.
    spaces = {}
    for a, b in enumerate(below.argmin(axis=1).tolist()):
        is_shorter = (ratio := len(lines[b]) / len(lines[a])) <= 0.9
        if np.isfinite(below[a, b]) and ratio < 2.2 and (strands[b].is_cut or not is_shorter):
            spaces[a, b] = below[a, b] / (_NEAR_THE_STERNUM if is_shorter else 1)
    # The cage's own scale comes from its width, which says little of its height.
    sizes = [
        space / _USUAL_SPACE_MM[likeliest]
        for (a, _), space in spaces.items()
        if (likeliest := strands[a].likeliest) < len(_USUAL_SPACE_MM)
    ]
    if len(sizes) >= 4:
        for (a, b), space in spaces.items():
            yield a, b, np.interp(space / (np.median(sizes) * _USUAL_SPACE_MM), _ROOM_FOR_ANOTHER, (1, 0))


def _are_one(one: Strand, other: Strand, apart_mm: float) -> bool:
    """Two lines through a broad 1st, or the branches of a fork, must not push the rest down a number."""
    return one.likeliest == other.likeliest and apart_mm < _NEAREST_NEIGHBOUR_MM[one.likeliest]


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
