"""Read a CT from DICOM or a volume file, and refuse what cannot be trusted."""

import gzip
import math
import os
import re
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from slenderseg.errors import InputError
from slenderseg.io.geometry import AIR_HU, like
from slenderseg.io.limits import check_extent, check_voxel_count
from slenderseg.io.native import captured_native_errors
from slenderseg.io.patients import Patient

VOLUME_SUFFIXES = (".seg.nrrd", ".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
_COPY_AGAIN = "Copy or export it again."


def read_ct(path: Path, series: str | None = None) -> sitk.Image:
    """HU as 16-bit integers, on the grid as it is stored. Padding below air becomes air."""
    return read_ct_and_patient(path, series)[0]


def read_ct_and_patient(path: Path, series: str | None = None) -> tuple[sitk.Image, Patient]:
    if is_dicom(path):
        from slenderseg.io.dicom import read_series  # pydicom takes a third of a second to import

        image, patient = read_series(path, series)
    elif series and path.exists():
        raise InputError(f"{path} is one file, so it has no series to choose. Leave the series out.")
    else:
        image, patient = read_volume(path), Patient()
    if image.GetNumberOfComponentsPerPixel() > 1:
        raise InputError(f"{path} has several values a voxel, so it is not a CT. Give the CT volume itself.")
    return as_hounsfield(image), patient


def patient_of(path: Path, series: str | None = None) -> Patient:
    """Only DICOM says whose scan it is."""
    if not is_dicom(path):
        return Patient()
    from slenderseg.io.dicom import read_patient

    return read_patient(path, series)


def is_dicom(path: Path) -> bool:
    """A folder, or a file that bears DICOM's mark, whatever its name."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return path.is_dir()
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def check_hounsfield(ct: sitk.Image) -> None:
    """For the network alone: `measure` and `plan` refuse no CT for what it shows."""
    values = sitk.GetArrayViewFromImage(ct)
    if values.min() > -300:
        raise InputError("The volume holds no air, so its values are not Hounsfield units. Give the original CT.")
    # Padding passes for air in a scan that has lost its offset of -1024.
    some = values[::2, ::4, ::4]
    if np.mean((some > 850) & (some < 1200)) > 0.1:
        raise InputError(
            "Much of the volume lies near 1000, where soft tissue would be near 0, so its values are not "
            "Hounsfield units. Give the original CT."
        )


def as_hounsfield(image: sitk.Image) -> sitk.Image:
    values = sitk.GetArrayViewFromImage(image)
    if values.dtype == np.int16 and values.min() >= AIR_HU:
        return image
    if values.dtype != np.int16:
        values = np.rint(np.nan_to_num(values.astype(np.float32), copy=False, nan=AIR_HU))
    return like(np.clip(values, AIR_HU, 32767).astype(np.int16, copy=False), image)


def read_volume(path: Path, is_picture: bool = False) -> sitk.Image:
    """A whole 3D image that stores its orientation, or with `is_picture` one of a single slice."""
    if not path.is_file():
        raise InputError(f"{path} is {'a folder, not a file' if path.exists() else 'not there'}. Check the path.")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        with captured_native_errors() as complaints:
            kind = reader.GetImageIOFromFileName(str(path))
            reader.ReadImageInformation()
            _check_header(path, reader, kind, is_picture)
            image = reader.Execute()
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{path} is cut off, damaged or not a volume. Give a whole NIfTI, NRRD or MHA file, or a DICOM folder."
        ) from error
    # MetaImage's reader only prints that it could not unpack the voxels.
    if kind == "MetaImageIO" and re.search("fail|not read completely", complaints.getvalue(), re.IGNORECASE):
        raise InputError(f"{path} is cut off or damaged. {_COPY_AGAIN}")
    return image[:, :, :, 0] if image.GetDimension() == 4 else image


def write_volume(path: Path, image: sitk.Image) -> None:
    """As compressed NRRD."""
    try:
        with captured_native_errors():
            sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError(f"{path} could not be written") from error
    # ITK reports no error when the disk fills up. A whole gzip stream ends with its unpacked size.
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4, 0))
        if int.from_bytes(file.read(), "little") != sitk.GetArrayViewFromImage(image).nbytes % 2**32:
            raise OSError(f"{path} could not be written whole")


def case_name(path: Path) -> str:
    """The file or folder's name without a volume suffix."""
    name = Path(os.path.abspath(path)).name
    return next((name[: -len(suffix)] for suffix in VOLUME_SUFFIXES if name.lower().endswith(suffix)), name)


def _check_header(path: Path, header: sitk.ImageFileReader, kind: str, is_picture: bool) -> None:
    size = header.GetSize()
    if kind == "GDCMImageIO":
        raise InputError(f"{path} is a single DICOM file. Give the folder that holds all slices of the series.")
    if len(size) < 3 or (min(size[:3]) == 1 and not is_picture):
        raise InputError(f"{path} is a 2D picture, not a volume. Give a CT volume or a DICOM folder.")
    if len(size) > 4 or math.prod(size[3:]) > 1:
        raise InputError(f"{path} holds several volumes. Save the one to use as a file of its own.")
    layers = header.GetNumberOfComponents()
    check_voxel_count(path, size if layers == 1 else (*size, layers))
    if min(size[:3]) > 1:  # A frame's segmentation counts in pixels, not in millimetres.
        check_extent(path, size[:3], header.GetSpacing()[:3])
    if not _stores_orientation(path, header, kind):
        raise InputError(
            f"{path} stores no orientation, so left cannot be told from right. "
            "Export it again from the DICOM series as NIfTI or NRRD."
        )
    if kind == "NiftiImageIO" and header.GetMetaData("nifti_type") == "1":
        # SimpleITK fills the missing part of a NIfTI file with zeros.
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            stored = file.seek(0, os.SEEK_END)
        voxel_bytes = int(header.GetMetaData("bitpix")) // 8
        if stored < float(header.GetMetaData("vox_offset")) + math.prod(size) * voxel_bytes:
            raise InputError(f"{path} is cut off: it holds fewer voxels than its header says. {_COPY_AGAIN}")


def _stores_orientation(path: Path, header: sitk.ImageFileReader, kind: str) -> bool:
    if kind == "NiftiImageIO":
        return any(
            header.HasMetaDataKey(key) and header.GetMetaData(key) != "0" for key in ("qform_code", "sform_code")
        )
    if kind in ("NrrdImageIO", "MetaImageIO"):
        with path.open("rb") as file:
            text = re.split(rb"\r?\n\r?\n" if kind == "NrrdImageIO" else rb"ElementDataFile", file.read(1 << 20))[0]
        anatomical = rb"^space: *(left|right|LPS|RAS|LAS)|^(TransformMatrix|Orientation|Rotation) *="
        return re.search(anatomical, text, re.MULTILINE | re.IGNORECASE) is not None
    return kind in ("MINCImageIO", "HDF5ImageIO")
