"""Cartilages whose outer end meets another cartilage, where a rib should be.

The rib itself is no sign: its last centimetre can be as dark as the cartilage.
"""

from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import LABELS
from slenderseg.cartilage.measures import Cartilage, cage_scale
from slenderseg.io.geometry import sample

# Lengths are an adult's, and shrink with the chest.
_LAST_STRETCH_MM, _AHEAD_MM, _RADIUS_MM = 10, 6, 7
_LEAST_SHARE = 0.1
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
