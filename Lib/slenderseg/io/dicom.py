"""Find the CT series in a folder and read it."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.errors import InvalidDicomError

from slenderseg.errors import InputError
from slenderseg.io.native import captured_native_errors
from slenderseg.io.patients import Patient, patient_from

_FEWEST_SLICES = 4
_CT_IMAGE = "1.2.840.10008.5.1.4.1.1.2"
_TAGS = ["SOPClassUID", "Modality", "ImageType", "SeriesInstanceUID", "SeriesDescription", "Rows", "Columns"]
_TAGS += ["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "PixelData"]
_UNDEFINED_LENGTH = 0xFFFFFFFF


@dataclass(frozen=True)
class _Slice:
    path: Path
    series: str
    description: str
    size: tuple[int, int]
    position_mm: np.ndarray
    axes: np.ndarray
    pixel_mm: tuple[float, float]


def read_series(folder: Path, series: str | None = None) -> tuple[sitk.Image, Patient]:
    slices = _chosen_series(folder, series)
    normal = np.cross(*slices[0].axes)
    slices.sort(key=lambda one: float(one.position_mm @ normal))
    step = _even_step(folder, np.array([one.position_mm for one in slices]), normal)
    try:
        with captured_native_errors():
            image = sitk.ReadImage([str(one.path) for one in slices], sitk.sitkInt16, "GDCMImageIO")
    except RuntimeError as error:
        raise InputError(f"A slice in {folder} is cut off or damaged. Copy or export the series again.") from error
    if image.GetDimension() != 3:
        raise InputError(f"{folder} holds multi-frame DICOM. Export it with one slice a file, or as NIfTI.")
    image.SetOrigin(slices[0].position_mm.tolist())
    image.SetSpacing([*slices[0].pixel_mm, step])
    image.SetDirection(np.stack([*slices[0].axes, normal], axis=1).ravel().tolist())
    return image, _patient_in(slices[0])


def read_patient(folder: Path, series: str | None = None) -> Patient:
    return _patient_in(_chosen_series(folder, series)[0])


def _patient_in(one: _Slice) -> Patient:
    keys = "PatientID", "StudyDate", "PatientBirthDate", "PatientAge"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        header = pydicom.dcmread(one.path, stop_before_pixels=True)
        return patient_from(*(str(header.get(key) or "") for key in keys))


def _chosen_series(folder: Path, wanted: str | None) -> list[_Slice]:
    stacks: dict[str, list[list[_Slice]]] = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        if path.is_file() and (one := _slice_in(path)):
            # A series can hold a planning picture in another plane beside its slices.
            alike = (
                s for s in stacks[one.series] if s[0].size == one.size and np.abs(s[0].axes - one.axes).max() < 2e-3
            )
            if stack := next(alike, None):
                stack.append(one)
            else:
                stacks[one.series].append([one])
    largest = {uid: max(group, key=len) for uid, group in stacks.items()}
    found = {uid: slices for uid, slices in largest.items() if len(slices) >= _FEWEST_SLICES}
    if not found:
        raise InputError(
            f"{folder} holds no DICOM CT series with one slice a file. Give the folder of a chest CT, or a volume file."
        )
    if wanted in found or (wanted is None and len(found) == 1):
        return found[wanted or next(iter(found))]
    listing = "; ".join(f"{uid} ({len(slices)} slices, {slices[0].description!r})" for uid, slices in found.items())
    cause = f"has no CT series {wanted}" if wanted else f"holds {len(found)} CT series"
    raise InputError(f"{folder} {cause}. Choose one with --series: {listing}")


def _slice_in(path: Path) -> _Slice | None:
    """None for any other object, DICOM or not."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = pydicom.dcmread(path, defer_size=1024, specific_tags=_TAGS)  # type: ignore[arg-type]
            is_ct_image = header.file_meta.get("MediaStorageSOPClassUID") == _CT_IMAGE
            if "LOCALIZER" in (header.get("ImageType") or ()):
                return None
            if not is_ct_image and (header.get("Modality") != "CT" or "ImagePositionPatient" not in header):
                return None
            pixels = next((raw for raw in header.values() if raw.tag == "PixelData"), None)
            end = getattr(pixels, "value_tell", 0) + getattr(pixels, "length", 0) % _UNDEFINED_LENGTH
            if pixels is None or (end > path.stat().st_size and not header.file_meta.TransferSyntaxUID.is_deflated):
                raise InputError(f"{path} is cut off. Copy or export the series again.")
            if "ImagePositionPatient" not in header or "ImageOrientationPatient" not in header:
                return None
            return _Slice(
                path,
                str(header.SeriesInstanceUID),
                str(header.get("SeriesDescription", "")),
                (header.Rows, header.Columns),
                np.array(header.ImagePositionPatient, float).reshape(3),
                np.array(header.ImageOrientationPatient, float).reshape(2, 3),
                (float(header.PixelSpacing[1]), float(header.PixelSpacing[0])),
            )
    except InvalidDicomError:
        return None
    except InputError:
        raise
    except Exception as error:  # pydicom raises many kinds on a damaged header
        raise InputError(f"{path} is a damaged DICOM file. Copy it again, or take it out of the folder.") from error


def _even_step(folder: Path, positions: np.ndarray, normal: np.ndarray) -> float:
    """Any slice out of place would change lengths without a sign."""
    heights = positions @ normal
    steps = np.diff(heights)
    step = float(steps.mean())
    if steps.min() < 0.01:
        raise InputError(f"{folder} has several slices at one position. Keep one copy or one phase of the series.")
    if np.abs(heights - heights[0] - step * np.arange(len(heights))).max() > max(0.2 * step, 0.11):
        raise InputError(
            f"The slices in {folder} lie {steps.min():.2f} to {steps.max():.2f} mm apart, so some are missing or "
            "uneven. Export the whole series again, or resample it in 3D Slicer and save it as NRRD."
        )
    if np.linalg.norm(positions - positions[0] - np.outer(heights - heights[0], normal), axis=1).max() > 0.5:
        raise InputError(f"{folder} was scanned with a tilted gantry. Resample it in 3D Slicer and save it as NRRD.")
    return step
