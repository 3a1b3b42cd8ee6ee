"""The largest inputs that are read. Each is checked against a file's header, before its voxels take any memory."""

import math
from collections.abc import Sequence
from pathlib import Path

from slenderseg.errors import InputError

MOST_VOXELS = 4_000_000_000
"""About 1024 x 1024 x 3800. Each layer of a segmentation counts."""
LONGEST_SIDE_MM = 3000
MOST_PIXELS = 178_956_970
"""About 13,000 x 13,000. It is also where Pillow stops."""


def check_voxel_count(path: Path, size: Sequence[int]) -> None:
    if math.prod(size) > MOST_VOXELS:
        raise InputError(
            f"{path} is too large: {' x '.join(map(str, size))} voxels, where the limit is {MOST_VOXELS:,}. "
            "Crop it to the chest, or export it with larger voxels."
        )


def check_extent(path: Path, size: Sequence[int], spacing_mm: Sequence[float]) -> None:
    if (side_mm := max(count * step for count, step in zip(size, spacing_mm, strict=True))) > LONGEST_SIDE_MM:
        raise InputError(
            f"{path} is too large: it spans {side_mm:.0f} mm, where the limit is {LONGEST_SIDE_MM}. "
            "Export it again with its voxel size in millimetres."
        )


def too_many_pixels(path: Path) -> InputError:
    return InputError(f"{path} is too large: the limit is {MOST_PIXELS:,} pixels. Cut it into parts.")
