"""Where cartilages meet their ribs. Those points are evenly spaced, so the distance between two counts the ribs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from slenderseg.cartilage.anatomy import PER_SIDE, number_of

_USUAL_MM = np.array(
    [
        (51, 54, 110),
        (47, 25, 81),
        (57, 15, 48),
        (69, 10, 14),
        (82, 8, -19),
        (96, 16, -56),
        (112, 29, -93),
        (119, 49, -123),
        (126, 70, -141),
        (127, 91, -161),
    ]
)
"""On an adult's left, from the sternum at the level of the 5th."""
_USUAL_APART_MM = np.linalg.norm(_USUAL_MM[:, None] - _USUAL_MM, axis=2)
STEPS = np.arange(PER_SIDE) - np.arange(PER_SIDE)[:, None]
"""From each number to each other, counting downwards."""
_SPREAD_MM = np.where(STEPS == 0, 12, 7.5 * np.sqrt(np.abs(STEPS)))
_INWARDS_MM, _LEVEL_MM = 12, 20
_FEWEST_SPACES = 4


@dataclass(frozen=True)
class OuterEnd:
    side: str
    point_mm: np.ndarray
    likeliest: int
    """Its number by the network, less one."""


def usual_junction(name: str) -> np.ndarray:
    return _USUAL_MM[number_of(name) - 1] * (1 if name[0] == "L" else -1, 1, 1)


def spacing_misfits(ends: dict[int, OuterEnd], scale: float) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each junction and the next below, with the cost of their distance for every pair of numbers."""
    spaces = [
        (upper, lower, np.linalg.norm(ends[upper].point_mm - ends[lower].point_mm))
        for side in "LR"
        for upper, lower in pairwise(_at_ribs({key: end for key, end in ends.items() if end.side == side}, scale))
    ]
    # A chest's height does not follow from its width, so the spaces set their own size.
    sizes = [
        apart / _USUAL_APART_MM[ends[upper].likeliest, ends[lower].likeliest]
        for upper, lower, apart in spaces
        if ends[upper].likeliest < ends[lower].likeliest
    ]
    if len(sizes) >= _FEWEST_SPACES:
        for upper, lower, apart in spaces:
            misfit = ((apart / np.median(sizes) - _USUAL_APART_MM) / _SPREAD_MM) ** 2 / 2
            yield upper, lower, np.where(STEPS < 0, np.inf, misfit)


def _at_ribs(ends: dict[int, OuterEnd], scale: float) -> list[int]:
    """From the top down. The cage widens from the 2nd on, so an end inwards of a higher one is that of a piece."""

    def is_inwards_of(end: OuterEnd, other: OuterEnd) -> bool:
        outwards, _, up = (other.point_mm - end.point_mm) * (1 if end.side == "L" else -1, 1, 1) / scale
        return other.likeliest > 0 and up > -_LEVEL_MM and outwards > _INWARDS_MM + max(0, -up)

    kept = [key for key, end in ends.items() if not any(is_inwards_of(end, other) for other in ends.values())]
    return sorted(kept, key=lambda key: -ends[key].point_mm[2])
