"""Where a low rib ends, found from the one above. Seen from the side, the low ribs are stripes that do not cross."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from slenderseg.cartilage import curves
from slenderseg.io.geometry import sample

# Lengths are an adult's, and shrink with the chest.
_STEP_MM = 1.5
_FIELD_MM = np.array([(-30, -12, -66), (36, 96, 54)])
"""Outwards, backwards and upwards from the end of the rib above."""
_THICKEST_MM, _SHORTEST_MM, _LAST_STRETCH_MM = 16, 36, 27
_APART_MM = (11, 50)
_BRIGHTER_HU = (95, 135, 180, 230)


@dataclass(frozen=True)
class RibEnd:
    point_mm: np.ndarray
    heading: np.ndarray


def next_rib_end(ct: sitk.Image, junction_mm: np.ndarray, side: str, scale: float) -> RibEnd | None:
    """The last bone of the rib below this junction, which is on the scan's edge if the rib leaves the scan."""
    axes = [np.arange(low, high, _STEP_MM) for low, high in _FIELD_MM.T]
    outwards = scale * np.array([1 if side == "L" else -1, 1, 1])
    offsets = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    hu = np.clip(sample(ct, junction_mm + outwards * offsets), 30, 400)
    # An enhanced liver or spleen is too thick to stand out.
    bright = ndimage.white_tophat(hu, (round(_THICKEST_MM / _STEP_MM), 1, 1))
    places = np.dstack([np.average(offsets[..., 0], axis=0, weights=bright**4 + 1e-6), offsets[0, ..., 1:]])
    ribs = [rib for at in _stripes(bright.max(axis=0)) if (rib := _as_rib(places[at]))]
    below = [(apart, end) for apart, end in ribs if _APART_MM[0] < apart < _APART_MM[1]]
    if not below:
        return None
    nearest = min(apart for apart, _ in below)
    end = next(end for apart, end in below if apart < nearest + _APART_MM[0] / 2)
    return RibEnd(junction_mm + outwards * end.point_mm, curves.unit(outwards * end.heading))


def _stripes(picture: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """A low threshold keeps a faint rib whole, and a high one parts it from its neighbours and the bowel."""
    for threshold in _BRIGHTER_HU:
        stripes, _ = ndimage.label(ndimage.binary_opening(picture > threshold, np.ones((2, 2))))
        yield from ndimage.value_indices(stripes, ignore_value=0).values()


def _as_rib(points: np.ndarray) -> tuple[float, RibEnd] | None:
    """For a long stripe that runs forwards and down: how far below the origin it passes, and its end."""
    flat = points[:, 1:] - (centre := points[:, 1:].mean(axis=0))
    heading = np.linalg.eigh(flat.T @ flat)[1][:, 1]
    heading *= -np.sign(heading.sum())
    along, downwards = flat @ heading, np.array([-heading[1], heading[0]])
    if np.ptp(along) < max(_SHORTEST_MM, 8 * np.std(flat @ downwards)) or heading.max() > 0.2:
        return None
    last = along > along.max() - _LAST_STRETCH_MM
    end, slope = np.polynomial.polynomial.polyfit(along[last] - along.max(), points[last], 1)
    return float(centre @ downwards), RibEnd(end, slope)
