"""Open again what a command wrote."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.result_files import FORMAT_VERSION, RECORD_NAME, SEGMENTATION_NAME, Origin, hu_sum
from slenderseg.errors import InputError
from slenderseg.io.folders import settle


@dataclass(frozen=True)
class StoredResult:
    folder: Path
    origin: Origin
    size: list[int]
    hu_sum: int

    def is_of(self, ct: sitk.Image) -> bool:
        """True of the same voxels in any order."""
        return sorted(ct.GetSize()) == sorted(self.size) and hu_sum(ct) == self.hu_sum


def results_in(folder: Path) -> list[Path]:
    """The folder itself if it is one result, or else its subfolders that are."""
    settle(folder, RECORD_NAME)
    folders = [folder] if (folder / SEGMENTATION_NAME).is_file() else sorted(folder.glob("[!.]*"))
    found = [path for path in folders if (path / SEGMENTATION_NAME).is_file()]
    if not found:
        raise InputError(f"{folder} holds no {SEGMENTATION_NAME}. Choose a result's folder, or the one above it.")
    return found


def read_result(folder: Path) -> StoredResult:
    settle(folder, RECORD_NAME)
    path = folder / RECORD_NAME
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] <= FORMAT_VERSION:
            scan = record["scan"]
            # A result that was moved together with its CT finds it by the relative path.
            places = [folder / scan[key] for key in ("relative_path", "path") if scan[key]]
            ct = next((place.resolve() for place in places if place.exists()), None)
            origin = Origin(record["command"], ct, scan["series"], record["model_sha256"], record["device"])
            return StoredResult(folder, origin, np.array(scan["size"], int).tolist(), int(scan["hu_sum"]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error!r}). Run slenderseg measure to write it again.") from error
    raise InputError(f"{path} was written by a newer SlenderSeg. Update SlenderSeg to open it.")
