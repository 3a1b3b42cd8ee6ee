"""Which side the heart and liver lie on: a check on the orientation that the file claims."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from slenderseg.cartilage.anatomy import number_of
from slenderseg.cartilage.measures import Cartilage
from slenderseg.io.geometry import index_to_world, sample


def body_midline_x(ct: sitk.Image) -> float:
    tissue = np.argwhere(sitk.GetArrayViewFromImage(ct)[::4, ::8, ::8] > -400) * (4, 8, 8)
    return float(index_to_world(ct, tissue.mean(axis=0) if len(tissue) else np.array(ct.GetSize()[::-1]) / 2)[0])


def organ_sides(ct: sitk.Image, cartilages: dict[str, Cartilage]) -> tuple[float, float] | None:
    """For the heart and the liver, from -1 to 1: positive on the usual side. None without both 5th cartilages."""
    fifths = [c.centerline_mm for c in cartilages.values() if number_of(c.name) == 5 and c.centerline_mm is not None]
    if len(fifths) < 2:
        return None
    sternum, reach = (fifths[0][-1] + fifths[1][-1]) / 2, abs(fifths[0][0, 0] - fifths[1][0, 0]) / 2

    def left_excess(x: tuple[float, float], y: tuple[float, float], z: tuple[float, float], lowest_hu: float) -> float:
        """The share of solid tissue in a box on the left, less that in its mirror image. Sizes are in `reach`."""
        box = np.stack(np.meshgrid(*(np.linspace(*span, 24) for span in (x, y, z)), indexing="ij"), axis=-1) * reach
        hu = np.stack([sample(ct, sternum + box * (side, 1, 1)) for side in (1, -1)])
        hu = ndimage.uniform_filter(hu, (1, 3, 3, 3))
        left, right = ((hu > lowest_hu) & (hu < 600)).mean(axis=(1, 2, 3))
        return float(left - right)

    heart = left_excess((0.4, 0.9), (0.35, 0.85), (-0.5, 0.2), lowest_hu=-300)
    liver = -left_excess((0.7, 1.5), (0.2, 1.3), (-1.85, -0.85), lowest_hu=25)
    return heart, liver


def organ_warning(ct: sitk.Image, cartilages: dict[str, Cartilage]) -> str | None:
    sides = organ_sides(ct, cartilages)
    if sides is None or sum(sides) > -0.1:
        return None
    return (
        "The heart and liver seem to lie on unexpected sides. Unless the patient has situs inversus, "
        "the file is mirrored and every L and R is swapped: check it against the original DICOM."
    )
