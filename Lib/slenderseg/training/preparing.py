"""Pack a data set into a run's folder."""

from pathlib import Path

import SimpleITK as sitk

from slenderseg.cartilage.anatomy import NAMES
from slenderseg.cartilage.phantom import make_phantom
from slenderseg.errors import InputError
from slenderseg.io.volumes import read_ct
from slenderseg.networks.presets import Preprocessing
from slenderseg.progress import Progress
from slenderseg.training.datasets import Case, read_truth
from slenderseg.training.packing import finer, pack_case
from slenderseg.training.packs import PHANTOM_PREFIX, SUFFIX, fine_path, write_pack


def pack_cases(
    cases: dict[str, Case], folder: Path, preprocessing: Preprocessing, progress: Progress
) -> dict[str, Path]:
    """A pack is reused while its case's files are the same ones, unchanged."""
    paths = {name: folder / f"{name}{SUFFIX}" for name in cases}
    for done, (name, case) in enumerate(cases.items()):
        progress("Packing the cases", done / len(cases))
        stamp_path = folder / f"{name}.stamp"
        stamp = repr([(path.stat().st_size, path.stat().st_mtime_ns) for path in (case.ct, case.labels)])
        if _is_packed(paths[name]) and stamp_path.exists() and stamp_path.read_text() == stamp:
            continue
        ct = read_ct(case.ct)
        labels = read_truth(case.labels, ct)
        values = sitk.GetArrayViewFromImage(labels)
        if not ((values > 0) & (values <= len(NAMES))).any():
            raise InputError(f"{case.labels} holds no cartilage. Label it, or take the case out.")
        _write_packs(paths[name], ct, labels, preprocessing)
        stamp_path.write_text(stamp)
    return paths


def pack_phantoms(count: int, folder: Path, preprocessing: Preprocessing) -> dict[str, Path]:
    """Seeds start at 1, so that no model has seen the phantom of `demo`."""
    paths = {}
    for seed in range(1, count + 1):
        path = paths[f"{PHANTOM_PREFIX}{seed}"] = folder / f"{PHANTOM_PREFIX}{seed}{SUFFIX}"
        if not _is_packed(path):
            phantom = make_phantom(seed)
            _write_packs(path, phantom.ct, phantom.labels, preprocessing)
    return paths


def _is_packed(path: Path) -> bool:
    return path.exists() and fine_path(path).exists()


def _write_packs(path: Path, ct: sitk.Image, labels: sitk.Image, preprocessing: Preprocessing) -> None:
    pack = pack_case(ct, labels, preprocessing)
    write_pack(fine_path(path), finer(pack, ct, labels, preprocessing.fine_voxel_mm))
    write_pack(path, pack)
