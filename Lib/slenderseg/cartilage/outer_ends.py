"""Cartilages whose outer end is not at a rib: it meets another cartilage, or lies too far inwards.

The rib itself is no sign: its last centimetre can be as dark as the cartilage.
"""

from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import LABELS, number_of
from slenderseg.cartilage.measures import Cartilage, cage_scale
from slenderseg.io.geometry import sample

# Lengths are an adult's, and shrink with the chest.
_LAST_STRETCH_MM, _AHEAD_MM, _RADIUS_MM = 10, 6, 7
_LEAST_SHARE = 0.1
_FIRST_FLARING, _INWARDS_MM = 6, 5
_CUBE_MM = np.mgrid[-6:7:2, -6:7:2, -6:7:2].reshape(3, -1).T
_BALL_MM = _CUBE_MM[np.linalg.norm(_CUBE_MM, axis=1) < _RADIUS_MM]


def neighbours_at_outer_ends(labels: sitk.Image, cartilages: Mapping[str, Cartilage]) -> dict[str, str]:
    """For each such cartilage, the one that it meets. One that the scan cuts off need not get to its rib."""
    scale, met = cage_scale(cartilages.values()), {}
    for name, cartilage in cartilages.items():
        if cartilage.sections is None or cartilage.status == "truncated":
            continue
        line = cartilage.sections.points_mm[: 1 + round(scale * _LAST_STRETCH_MM)]
        ball = _AHEAD_MM * curves.unit(line[0] - line[-1]) + _BALL_MM
        ahead = sample(labels, line[0] + scale * ball, outside=0, order=0)
        share, other = max((np.mean(ahead == label), other) for other, label in LABELS.items() if other != name)
        if share > _LEAST_SHARE:
            met[name] = other
    return met


def ending_inwards(cartilages: Mapping[str, Cartilage]) -> list[str]:
    """Seen from above, each lower rib ends farther round the chest than the one before."""
    scale, names = cage_scale(cartilages.values()), []
    for name, cartilage in cartilages.items():
        if number_of(name) < _FIRST_FLARING or cartilage.status != "complete" or cartilage.centerline_mm is None:
            continue
        above = cartilages[f"{name[0]}{number_of(name) - 1}"].centerline_mm
        if above is not None:
            own, other = (np.linalg.norm((line[0] - above[-1])[:2]) for line in (cartilage.centerline_mm, above))
            if own < other - scale * _INWARDS_MM:
                names.append(name)
    return names
