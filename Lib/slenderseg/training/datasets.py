"""Find the cases in a folder: CCSeg's layout, nnU-Net's, or CTs beside `.seg.nrrd` files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import NAMES, PER_SIDE
from slenderseg.cartilage.label_files import read_segmentation
from slenderseg.errors import InputError
from slenderseg.io.geometry import index_to_world, like
from slenderseg.io.volumes import VOLUME_SUFFIXES, case_name

_PAIRED_FOLDERS = (("Train_Folder/img", "Train_Folder/labelcol"), ("img", "labelcol"), ("imagesTr", "labelsTr"))


@dataclass(frozen=True)
class Case:
    ct: Path
    labels: Path


def find_cases(folder: Path) -> dict[str, Case]:
    for images, labels in _PAIRED_FOLDERS:
        if (folder / images).is_dir() and (folder / labels).is_dir():
            scans = {case_name(path): path for path in _volumes(folder / images)}
            cases = {
                name: Case(_only([scans[key] for key in (name, f"{name}_0000") if key in scans], path), path)
                for name, path in _named(_volumes(folder / labels)).items()
            }
            break
    else:
        cases = {name: Case(_ct_beside(path), path) for name, path in _segmentations(folder).items()}
    if not cases:
        raise InputError(
            f"{folder} holds no training case. Give CCSeg's folder, an nnU-Net data set, or CTs with .seg.nrrd files."
        )
    return cases


def find_labels(path: Path) -> dict[str, Path]:
    """Label files by case: one file, a data set, the results of `cartilage`, or a folder of label maps."""
    if not path.is_dir():
        return {case_name(path): path}
    folders = [path / labels for _, labels in _PAIRED_FOLDERS if (path / labels).is_dir()]
    folders = folders[:1] or sorted(path.glob("*/labelcol"))
    if folders:
        found = _named(file for folder in folders for file in _volumes(folder))
    else:
        found = _segmentations(path) or _named(_volumes(path))
    if not found:
        raise InputError(f"{path} holds no segmentation. Give a folder of .seg.nrrd files or label maps.")
    return found


def read_truth(path: Path, grid: sitk.Image | None = None) -> sitk.Image:
    """A plain label map does not say which of 1-10 and 11-20 is the left, so its geometry decides."""
    segmentation = read_segmentation(path, grid)
    values = sitk.GetArrayViewFromImage(segmentation.labels)
    voxels = np.argwhere((values > 0) & (values <= len(NAMES)))
    x, is_first = index_to_world(segmentation.labels, voxels)[:, 0], values[tuple(voxels.T)] <= PER_SIDE
    if is_first.all() or not is_first.any() or x[is_first].mean() > x[~is_first].mean():
        return segmentation.labels
    if segmentation.tags:
        raise InputError(f"In {path} the L segments lie on the patient's right. Swap the sides, then try again.")
    swapped = np.arange(256, dtype=np.uint8)
    swapped[1 : len(NAMES) + 1] = np.roll(swapped[1 : len(NAMES) + 1], PER_SIDE)
    return like(swapped[values], segmentation.labels)


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not path.name.startswith("."))


def _volumes(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if path.name.lower().endswith(VOLUME_SUFFIXES)]


def _is_segmentation(path: Path) -> bool:
    return path.name.lower().endswith(".seg.nrrd")


def _segmentations(folder: Path) -> dict[str, Path]:
    """Named by file, or by subfolder where that holds just one."""

    def named() -> Iterator[tuple[str, Path]]:
        yield from ((case_name(path), path) for path in _visible(folder) if _is_segmentation(path))
        for subfolder in _visible(folder):
            files = [path for path in _visible(subfolder) if _is_segmentation(path)]
            yield from ((subfolder.name if len(files) == 1 else case_name(path), path) for path in files)

    return _unique(named())


def _named(paths: Iterable[Path]) -> dict[str, Path]:
    return _unique((case_name(path), path) for path in paths)


def _unique(named: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for name, path in named:
        if found.setdefault(name, path) != path:
            raise InputError(f"{found[name]} and {path} are both the case {name}. Rename or remove one.")
    return found


def _ct_beside(labels: Path) -> Path:
    beside = [path for path in _visible(labels.parent) if path.is_dir()] + _volumes(labels.parent)
    scans = [path for path in beside if not _is_segmentation(path)]
    is_alone = len(beside) - len(scans) == 1
    return _only([path for path in scans if case_name(path) == case_name(labels)] or scans * is_alone, labels)


def _only(scans: list[Path], labels: Path) -> Path:
    if len(scans) != 1:
        raise InputError(f"{labels} has {len(scans) or 'no'} CTs to go with it. Give it one, with the same name.")
    return scans[0]
