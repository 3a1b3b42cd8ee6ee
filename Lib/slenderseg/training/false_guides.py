"""Lines that are wrong as guides are. Given only true ones, the refiner learns to trust the line over the scan."""

from collections.abc import Callable

import numpy as np

from slenderseg.cartilage import curves
from slenderseg.training.packs import Pack, voxels_at

_STRIDE_MM = 4


def with_wrong_ends(line: np.ndarray, is_free: bool, pack: Pack, random: np.random.Generator) -> np.ndarray:
    """At a free tip the segmenter stops early, or goes on along fascia or a neighbour's edge."""
    lost, choice = random.exponential((3, 4)), random.random()
    if is_free and choice < 0.4:
        lost[1] = random.uniform(5, 30)
    first, last = np.minimum(lost, 0.3 * len(line)).astype(int)
    line = line[first : len(line) - last]
    if is_free and choice > 0.6:
        for _ in range(random.integers(2, 7)):
            line = _led_on(line, curves.unit(line[-1] - line[-12:][0]), 1.4, _like_cartilage, pack, random)
    return line


def along_a_tube(line: np.ndarray, tube: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The refiner follows what it finds, so one wrong step onto a drain leads it all the way along."""
    return curves.every(np.vstack([line[:-4], tube[: random.integers(1, 60)]]), 1.0)


def along_the_rib(line: np.ndarray, pack: Pack, random: np.random.Generator) -> np.ndarray:
    """As when a missing cartilage is sought: on the rib's last stretch, and hardly past its end."""
    line = line[: random.integers(2, 14)][::-1]
    heading = np.array([0, 0.75, 0.65])
    for _ in range(7):
        line = _led_on(line, heading, 3.5, _like_bone, pack, random)
        heading = curves.unit(3 * heading + curves.unit(line[-1] - line[-1 - _STRIDE_MM]))
    return curves.smoothed(curves.every(line[::-1], 1.0), 8)


def _led_on(
    line: np.ndarray,
    heading: np.ndarray,
    spread_mm: float,
    likeness: Callable[[np.ndarray], np.ndarray],
    pack: Pack,
    random: np.random.Generator,
) -> np.ndarray:
    aside = random.normal(0, spread_mm, (48, 3))
    ahead = line[-1] + _STRIDE_MM * heading + aside - np.outer(aside @ heading, heading)
    at = voxels_at(pack, ahead)
    end = np.average(ahead, axis=0, weights=likeness(pack.hu[at]) * np.where(pack.share[at], 0.02, 1))
    return np.vstack([line, np.linspace(line[-1], end, _STRIDE_MM + 1)[1:]])


def _like_cartilage(hu: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(hu, -100, 100) / 15)


def _like_bone(hu: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(hu, 0, 260) / 45)
