"""What a DICOM file's header says of the CT slices in it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.errors import InvalidDicomError
from pydicom.tag import Tag

from slenderseg.errors import InputError
from slenderseg.io.limits import check_voxel_count

_CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
_KEYWORDS = """
    SOPClassUID SOPInstanceUID Modality ImageType SeriesInstanceUID SeriesDescription Rows Columns NumberOfFrames
    SamplesPerPixel PhotometricInterpretation BitsAllocated BitsStored HighBit PixelRepresentation PixelPaddingValue
    PixelPaddingRangeLimit ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness RescaleSlope
    RescaleIntercept RescaleType SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence PixelData
"""
_TAGS = [Tag(keyword) for keyword in _KEYWORDS.split()]
_PIXEL_DATA = Tag("PixelData")
_UNDEFINED_LENGTH = 0xFFFFFFFF
_UNPLACED = "CT pictures that store no position or orientation"


@dataclass(frozen=True, eq=False)
class DicomFile:
    path: Path
    sop_class: str
    instance: str
    series: str
    description: str
    shape: tuple[int, int, int]
    """Frames, rows and columns."""
    is_whole: bool
    plain_offset: int | None
    """Where the pixels start, if they are uncompressed little-endian 16-bit words."""
    bits_stored: int
    is_signed: bool
    is_inverted: bool
    padding: tuple[int, ...]
    """The stored value that marks pixels outside the field of view, or the two ends of a range."""


@dataclass(frozen=True, eq=False)
class Slice:
    file: DicomFile
    frame: int
    position_mm: np.ndarray
    axes: np.ndarray
    """The directions along a row and down a column."""
    pixel_mm: tuple[float, float]
    """Along those two."""
    thickness_mm: float
    """0 where it is not given."""
    rescale: tuple[float, float]
    """Slope and intercept."""
    unit: str


@contextmanager
def tolerating_odd_values() -> Iterator[None]:
    """Scanners and anonymisers break DICOM's rules in harmless ways, and pydicom warns of each."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def slices_in(path: Path) -> tuple[list[Slice], str | None]:
    """The file's CT slices; or none and, for other images, what they are instead."""
    try:
        with tolerating_odd_values():
            return _slices(path, pydicom.dcmread(path, defer_size=1024, specific_tags=_TAGS))
    except InvalidDicomError:
        return [], None
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} may not be read. Change its permissions, or take it out of the folder.") from error
    except Exception as error:  # pydicom raises many kinds on a damaged header
        raise InputError(f"{path} is a damaged DICOM file. Copy it again, or take it out of the folder.") from error


def cut_off(path: Path) -> InputError:
    return InputError(f"{path} is cut off. Copy or export the series again.")


def _slices(path: Path, header: pydicom.Dataset) -> tuple[list[Slice], str | None]:
    is_ct_class = header.file_meta.get("MediaStorageSOPClassUID") in _CT_CLASSES
    if not is_ct_class and header.get("Modality") != "CT":
        return [], f"{header.get('Modality') or 'other'} images" if "Rows" in header else None
    if "LOCALIZER" in (header.get("ImageType") or ()):
        return [], "scouts"
    groups = header.get("PerFrameFunctionalGroupsSequence")
    if not is_ct_class and not groups and "ImagePositionPatient" not in header:
        return [], "screenshots" if "Rows" in header else None
    if _PIXEL_DATA not in header:
        raise cut_off(path)
    if not groups and not (header.get("ImagePositionPatient") and header.get("ImageOrientationPatient")):
        return [], _UNPLACED
    if header.get("SamplesPerPixel", 1) != 1:
        return [], "colour pictures"
    file = _file(path, header)
    check_voxel_count(path, file.shape[::-1])
    shared = header.get("SharedFunctionalGroupsSequence") or []
    frames = [_slice(file, index, header, [own, *shared]) for index, own in enumerate(groups or [None])]
    slices = [one for one in frames if one]
    return (slices, None) if len(slices) == file.shape[0] else ([], _UNPLACED)


def _file(path: Path, header: pydicom.Dataset) -> DicomFile:
    shape = int(header.get("NumberOfFrames") or 1), int(header.Rows), int(header.Columns)
    syntax, bits, is_signed = header.file_meta.get("TransferSyntaxUID"), header.BitsStored, header.PixelRepresentation
    # Asking for the element by its tag would load the pixels.
    pixels: Any = next(raw for raw in header.values() if raw.tag == _PIXEL_DATA)
    is_plain = syntax in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian) and pixels.length != _UNDEFINED_LENGTH
    is_plain = is_plain and header.BitsAllocated == 16 and header.get("HighBit") == bits - 1
    is_whole = (
        syntax == uid.DeflatedExplicitVRLittleEndian
        or pixels.value_tell + pixels.length % _UNDEFINED_LENGTH <= path.stat().st_size
    )
    padding = [header.get(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    lowest = -(2 ** (bits - 1)) if is_signed else 0
    return DicomFile(
        path,
        str(header.get("SOPClassUID") or ""),
        str(header.get("SOPInstanceUID") or ""),
        str(header.SeriesInstanceUID),
        str(header.get("SeriesDescription", "")),
        shape,
        is_whole and not (is_plain and pixels.length < 2 * shape[0] * shape[1] * shape[2]),
        pixels.value_tell if is_plain else None,
        bits,
        bool(is_signed),
        header.get("PhotometricInterpretation") == "MONOCHROME1",
        # Scanners write these as signed or unsigned, whichever the pixels are.
        tuple((value - lowest) % 2**bits + lowest for value in padding if isinstance(value, int)),
    )


def _slice(file: DicomFile, frame: int, header: pydicom.Dataset, groups: list[Any]) -> Slice | None:
    def holder(sequence: str) -> pydicom.Dataset:
        """A multi-frame file keeps in functional groups what others keep at the top."""
        return next((group.get(sequence)[0] for group in groups if group and group.get(sequence)), header)

    position = holder("PlanePositionSequence").get("ImagePositionPatient")
    orientation = holder("PlaneOrientationSequence").get("ImageOrientationPatient")
    if not position or not orientation:
        return None
    measures, values = holder("PixelMeasuresSequence"), holder("PixelValueTransformationSequence")
    one = Slice(
        file,
        frame,
        np.array(position, float).reshape(3),
        np.array(orientation, float).reshape(2, 3),
        (float(measures.PixelSpacing[1]), float(measures.PixelSpacing[0])),
        float(measures.get("SliceThickness") or 0),
        (float(values.get("RescaleSlope") or 1), float(values.get("RescaleIntercept") or 0)),
        str(values.get("RescaleType") or ""),
    )
    if not np.isfinite([*one.position_mm, *one.axes.flat, *one.pixel_mm, *one.rescale]).all():
        raise ValueError("a position, size or scale is not a number")
    return one
