"""A training case, cropped and packed so that training needs neither the scan nor SimpleITK."""

import io
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from slenderseg.errors import InputError
from slenderseg.io.folders import bytes_writer, write_whole

SUFFIX = ".pack.npz"
FINE_SUFFIX = ".fine.npz"
PHANTOM_PREFIX = "slenderseg-phantom-"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Pack:
    """Volumes are upright (z, y, x); boxes are the low and high corner in LPS mm."""

    hu: np.ndarray
    calcium_hu: np.ndarray
    """Subtracting this leaves the cartilages as even as a child's."""
    share: np.ndarray
    """How much of each voxel is cartilage, from 0 to 255."""
    labels: np.ndarray
    """The nearest cartilage, out to just beyond its surface."""
    organs: np.ndarray
    """Whether a voxel lies within the chest wall."""
    box_mm: np.ndarray
    coarse_hu: np.ndarray
    scan_box_mm: np.ndarray
    cartilage_points_mm: np.ndarray
    lines_mm: np.ndarray
    """(20, points, 3), NaN for a cartilage with no line."""
    whole: np.ndarray
    """Whether each line runs from end to end."""


def voxels_at(pack: Pack, points_mm: np.ndarray) -> tuple[np.ndarray, ...]:
    """The nearest, as an index."""
    size = np.array(pack.hu.shape[::-1])
    places = (points_mm - pack.box_mm[0]) / np.ptp(pack.box_mm, axis=0) * size
    return tuple(np.clip(places, 0, size - 1).astype(int).T[::-1])


def write_pack(path: Path, pack: Pack) -> None:
    np.savez_compressed(packed := io.BytesIO(), format_version=_FORMAT_VERSION, **vars(pack))
    write_whole(path, bytes_writer(packed.getvalue()))


def read_pack(path: Path) -> Pack:
    try:
        with np.load(path) as arrays:
            version = arrays["format_version"]
            if version <= _FORMAT_VERSION:
                return Pack(**{field.name: arrays[field.name] for field in fields(Pack)})
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a whole packed case ({error}). Delete it and pack the case again.") from error
    raise InputError(f"{path} was packed by a newer SlenderSeg. Update SlenderSeg to use it.")


def fine_path(path: Path) -> Path:
    """The refiner's pack of the same case: finer, and blank away from the cartilages."""
    return path.with_name(path.name.removesuffix(SUFFIX) + FINE_SUFFIX)


def packs_in(folder: Path) -> dict[str, Path]:
    return {path.name.removesuffix(SUFFIX): path for path in sorted(folder.glob(f"[!.]*{SUFFIX}"))}
