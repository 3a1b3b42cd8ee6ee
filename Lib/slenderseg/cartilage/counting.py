"""What the count of the cartilages rests on."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.measures import Cartilage, cage_scale
from slenderseg.io.scanned_field import ScannedField

_LANDMARKS = {1: "first rib", 2: "sternal angle"}
_BONE_ABOVE_MM = 15.0


def count_landmarks(ct: sitk.Image, cartilages: dict[str, Cartilage]) -> tuple[str, ...]:
    """A 1st or 2nd at the scan's very top is none: only the clavicle or manubrium above tells it from a 3rd."""
    scanned, above = ScannedField(ct), np.array([0, 0, _BONE_ABOVE_MM * cage_scale(cartilages.values())])
    return tuple(
        landmark
        for number, landmark in _LANDMARKS.items()
        if any(
            line is not None and scanned.holds(line[-1] + above)
            for line in (cartilages[f"{side}{number}"].centerline_mm for side in "LR")
        )
    )


def count_in_words(landmarks: Sequence[str]) -> str:
    if landmarks:
        return f"The count rests on the {' and the '.join(landmarks)}."
    return "The count rests on the shape of the lower cage alone, so every number may be off. Count on another image."
