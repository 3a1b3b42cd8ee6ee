"""The cartilages as a DICOM SEG that refers to their CT series.

highdicom and pydicom are imported when called: the first may be missing, and both are slow to load.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from slenderseg.cartilage.anatomy import LABELS, colour_of, number_of
from slenderseg.cartilage.findings import Findings
from slenderseg.cartilage.measures import Cartilage
from slenderseg.errors import InputError
from slenderseg.io.volumes import is_dicom
from slenderseg.requirements import installed_version
from slenderseg.version import VERSION

if TYPE_CHECKING:
    from pydicom import Dataset

    from slenderseg.cartilage.result_files import Origin
    from slenderseg.io.dicom_sources import Source

DICOM_SEG_NAME = "cartilage.seg.dcm"
_SIDES = {"L": ("7771000", "SCT", "Left"), "R": ("24028007", "SCT", "Right")}
_LONGEST_COMMENT = 10240


def check_dicom_seg_source(ct: Path, series: str | None = None) -> None:
    """Refuse before the long work. It reads headers alone."""
    _source(ct, series)


def write_dicom_seg(
    path: Path, ct: Path, series: str | None, labels: sitk.Image, findings: Findings, origin: Origin
) -> None:
    """`labels` lies on the grid that `read_ct(ct, series)` gives. All twenty are listed, under their label values."""
    source = _source(ct, series)
    if not source.has_grid_of(labels):
        raise InputError(f"The cartilages do not lie on the slices of {ct}. Run slenderseg measure on that series.")
    from slenderseg.io.dicom_headers import tolerating_odd_values
    from slenderseg.io.dicom_segmentations import segmentation_of

    with tolerating_odd_values():
        segments = [_segment(findings.cartilages[name], origin) for name in LABELS]
        dataset = segmentation_of(source, labels, segments, "Costal cartilages (research use only)")
        dataset.ContentLabel, dataset.ContentQualification = "CARTILAGES", "RESEARCH"
        # The file keeps the CT's character set, and only ASCII is in every one.
        dataset.ImageComments = " ".join(findings.warnings).encode("ascii", "replace").decode()[:_LONGEST_COMMENT]
        dataset.save_as(path)


def _source(ct: Path, series: str | None) -> Source:
    if not ct.exists():
        raise InputError(f"{ct} is not there. Check the path.")
    if not is_dicom(ct):
        raise InputError(
            f"{ct} is not DICOM, so a DICOM SEG has no series to refer to. "
            "Give the DICOM folder, or do without the DICOM SEG."
        )
    if [int(part) for part in (installed_version("highdicom") or "0").split(".")[:2]] < [0, 23]:
        raise InputError(
            "A DICOM SEG needs highdicom 0.23 or later. Install it with pip or, in 3D Slicer, use Slicer 5.12 or later."
        )
    from slenderseg.io.dicom_sources import read_source

    return read_source(ct, series)


def _segment(cartilage: Cartilage, origin: Origin) -> Dataset:
    from highdicom import AlgorithmIdentificationSequence
    from highdicom.seg import SegmentDescription
    from highdicom.sr import CodedConcept

    from slenderseg.io.dicom_segmentations import SOFTWARE

    name, is_by_model = cartilage.name, origin.command == "cartilage"
    family = ("123110", "DCM", "Artificial Intelligence") if is_by_model else ("123109", "DCM", "Manual Processing")
    model = {"model_sha256": origin.model_sha256} if origin.model_sha256 else None
    segment = SegmentDescription(
        LABELS[name],
        _label(cartilage),
        CodedConcept("123037004", "SCT", "Anatomical Structure"),
        CodedConcept("50016007", "SCT", "Costal cartilage"),
        "AUTOMATIC" if is_by_model else "SEMIAUTOMATIC",
        AlgorithmIdentificationSequence(SOFTWARE, CodedConcept(*family), VERSION, parameters=model),
    )
    side = CodedConcept(*_SIDES[name[0]])
    segment.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [side]
    segment.SegmentDescription = _description(cartilage)
    segment.RecommendedDisplayCIELabValue = _cielab(colour_of(name))
    return segment


def _label(cartilage: Cartilage) -> str:
    """Most viewers show nothing else, so it says when a segment cannot be taken as it looks."""
    notes = [cartilage.status_in_words] * (cartilage.status != "complete") + ["in doubt"] * bool(cartilage.doubts)
    return f"costal cartilage {cartilage.name}" + (f" ({', '.join(notes)})" if notes else "")


def _description(cartilage: Cartilage) -> str:
    return (
        f"{_SIDES[cartilage.name[0]][2]} costal cartilage {number_of(cartilage.name)}. "
        f"Status: {cartilage.status_in_words}. Reviewed: {'yes' if cartilage.reviewed else 'no'}. "
        f"Doubts: {'; '.join(cartilage.doubts) or 'none'}."
    )


def _cielab(colour: tuple[float, float, float]) -> list[int]:
    """In DICOM's 16 bits for each part. Older versions of highdicom cannot convert from RGB."""
    from PIL import Image, ImageCms

    pixel = Image.new("RGB", (1, 1), tuple(round(255 * part) for part in colour))
    to_lab = ImageCms.buildTransform(ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB")
    return [257 * band.tobytes()[0] for band in to_lab.apply(pixel).split()]
