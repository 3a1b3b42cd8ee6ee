"""Cartilages that hold metal or a tube. Both networks take either for calcified cartilage, and agree on it."""

from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk
from numpy.lib.stride_tricks import sliding_window_view

from slenderseg.cartilage.anatomy import LABELS
from slenderseg.cartilage.measures import Cartilage
from slenderseg.io.geometry import sample

_METAL_HU, _LEAST_METAL_MM3 = 2500, 10
"""No traced cartilage of the training scans has a voxel over 1,700 HU."""
_TUBE_HU, _TUBE_MM, _EVENNESS = 220, 20, 0.82
"""Calcium can be as bright and as long, but it is patchy. In the training scans, even stretches stay under 150 HU."""


def holding_metal(ct: sitk.Image, labels: sitk.Image) -> list[str]:
    owners = sitk.GetArrayViewFromImage(labels)[sitk.GetArrayViewFromImage(ct) > _METAL_HU]
    voxel_mm3 = np.prod(ct.GetSpacing())
    return [name for name, label in LABELS.items() if np.sum(owners == label) * voxel_mm3 > _LEAST_METAL_MM3]


def holding_a_tube(ct: sitk.Image, cartilages: Mapping[str, Cartilage]) -> list[str]:
    lines = {name: c.sections.points_mm for name, c in cartilages.items() if c.sections}
    return [name for name, line in lines.items() if len(line) >= _TUBE_MM and _has_even_stretch(sample(ct, line))]


def _has_even_stretch(hu: np.ndarray) -> bool:
    stretches = sliding_window_view(hu, _TUBE_MM)
    return bool((stretches.min(axis=1) > np.maximum(_TUBE_HU, _EVENNESS * stretches.max(axis=1))).any())
