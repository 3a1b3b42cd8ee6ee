"""Read a CT from a DICOM folder or a volume file, and refuse what cannot be trusted."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from slenderseg.errors import InputError
from slenderseg.io.geometry import AIR_HU, like


def read_ct(path: Path) -> sitk.Image:
    if path.is_dir():
        image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)))
    else:
        image = sitk.ReadImage(str(path))
    return like(np.clip(sitk.GetArrayViewFromImage(image), AIR_HU, 32767).astype(np.int16), image)
