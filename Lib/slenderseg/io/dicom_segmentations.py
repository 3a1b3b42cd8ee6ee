"""A label map as a binary DICOM Segmentation."""

from collections.abc import Sequence

import highdicom
import numpy as np
import SimpleITK as sitk
from highdicom.sr import CodedConcept
from pydicom import Dataset

from slenderseg.io.dicom_sources import Source, reference_to
from slenderseg.io.geometry import index_to_world, world_to_index
from slenderseg.version import VERSION

SOFTWARE = "SlenderSeg"
_SERIES_NUMBER = 900
"""After the scanner's own series."""
_SOURCE_IMAGE = "121322", "DCM", "Source image for image processing operation"
_SEGMENTATION = "113076", "DCM", "Segmentation"


def segmentation_of(source: Source, labels: sitk.Image, segments: Sequence[Dataset], title: str) -> Dataset:
    """`labels` lies on the grid on which the series is read. Values beyond the last segment's are left out."""
    values = sitk.GetArrayViewFromImage(labels)
    planes = np.flatnonzero(values.any(axis=(1, 2))) if values.any() else np.zeros(1, int)
    pixels = values[planes]
    for plane in pixels:
        plane[plane > len(segments)] = 0
    across_mm, down_mm, step_mm = np.round(labels.GetSpacing(), 10).tolist()
    corners_mm = index_to_world(labels, np.outer(planes, (1, 0, 0))).round(6)
    dataset = highdicom.seg.Segmentation(
        [source.header],
        pixels,
        "BINARY",
        segments,  # type: ignore[arg-type]
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer=SOFTWARE,
        manufacturer_model_name=SOFTWARE,
        software_versions=VERSION,
        device_serial_number="0",
        series_description=title,
        pixel_measures=highdicom.PixelMeasuresSequence((down_mm, across_mm), step_mm, step_mm),
        plane_orientation=highdicom.PlaneOrientationSequence("PATIENT", source.header.ImageOrientationPatient),
        plane_positions=[highdicom.PlanePositionSequence("PATIENT", corner) for corner in corners_mm.tolist()],
    )
    # Where the pixel size is the source's, highdicom takes its slice spacing too, which may not be the grid's.
    measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.SliceThickness = measures.SpacingBetweenSlices = step_mm
    dataset.ContentCreatorName = ""
    if "SpecificCharacterSet" in source.header:
        dataset.SpecificCharacterSet = source.header.SpecificCharacterSet
    _refer_to_source(dataset, source, labels)
    return dataset


def _refer_to_source(dataset: Dataset, source: Source, labels: sitk.Image) -> None:
    """highdicom has seen only one header, and links frames only to slices that they match exactly."""
    dataset.SourceImageSequence = source.references()
    dataset.ReferencedSeriesSequence[0].ReferencedInstanceSequence = source.references()
    is_regular = source.stack.is_regular
    for frame in dataset.PerFrameFunctionalGroupsSequence:
        corner_mm = np.array(frame.PlanePositionSequence[0].ImagePositionPatient, float)
        nearest = source.slice_nearest(round(world_to_index(labels, corner_mm)[0]))
        image, derivation = reference_to(nearest.file), Dataset()
        if nearest.file.shape[0] > 1:
            image.ReferencedFrameNumber = nearest.frame + 1
        image.SpatialLocationsPreserved = "YES" if is_regular else "NO"
        image.PurposeOfReferenceCodeSequence = [CodedConcept(*_SOURCE_IMAGE)]
        derivation.SourceImageSequence = [image]
        derivation.DerivationCodeSequence = [CodedConcept(*_SEGMENTATION)]
        frame.DerivationImageSequence = [derivation]
