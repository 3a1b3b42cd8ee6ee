"""What a new DICOM object needs of the CT series that it is derived from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.valuerep import DA, TM

from slenderseg.errors import InputError
from slenderseg.io.dicom_headers import DicomFile, Slice, tolerating_odd_values
from slenderseg.io.dicom_series import find_series
from slenderseg.io.slice_stacks import Stack, stack_of

_MAY_BE_EMPTY = "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime"


@dataclass(frozen=True)
class Source:
    stack: Stack
    header: Dataset
    """The patient, study and frame of reference, in the form of one plain CT slice."""

    def has_grid_of(self, image: sitk.Image) -> bool:
        """How wide a tilted series becomes depends on its pixels, so there any extent within the plane will do."""
        stack, heights = self.stack, self.stack.grid_heights_mm
        offset_mm = np.linalg.solve(stack.direction, image.GetOrigin() - stack.slices[0].position_mm)
        axes = slice(2 if stack.shifts_px.any() else 0, 3)
        return bool(
            np.allclose(image.GetDirection(), stack.direction.ravel(), atol=1e-4)
            and np.allclose(image.GetSpacing(), (*stack.slices[0].pixel_mm, heights[1]), atol=1e-4)
            and np.allclose(offset_mm[axes], 0, atol=0.01)
            and image.GetSize()[axes] == (*stack.slices[0].file.shape[:0:-1], len(heights))[axes]
        )

    def slice_nearest(self, plane: int) -> Slice:
        """For a plane of the grid on which the series is read."""
        return self.stack.slices[np.abs(self.stack.heights_mm - self.stack.grid_heights_mm[plane]).argmin()]

    def references(self) -> list[Dataset]:
        return [reference_to(file) for file in dict.fromkeys(one.file for one in self.stack.slices)]


def read_source(folder: Path, series: str | None) -> Source:
    """From the headers alone."""
    stack = stack_of(find_series(folder, series), folder)
    files = {one.file for one in stack.slices}
    with tolerating_odd_values():
        header = pydicom.dcmread(stack.slices[0].file.path, stop_before_pixels=True)
        instances = {file.instance for file in files if file.instance and file.sop_class}
        if len(instances) < len(files) or not header.get("StudyInstanceUID") or not header.SeriesInstanceUID:
            raise InputError(
                f"The study, series or files in {folder} have no UIDs of their own, so a DICOM SEG cannot refer to "
                "them. Export the series again with its UIDs kept or replaced, or do without the DICOM SEG."
            )
        _repair_anonymised(header)
        _make_plain(header, stack.slices[0])
    return Source(stack, header)


def reference_to(file: DicomFile) -> Dataset:
    reference = Dataset()
    reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = file.sop_class, file.instance
    return reference


def _repair_anonymised(header: Dataset) -> None:
    """Anonymisers drop attributes that must be there even if empty, and put words in place of dates."""
    for keyword in _MAY_BE_EMPTY.split():
        header.setdefault(keyword, "")
    for keyword, parse in (("PatientBirthDate", DA), ("StudyDate", DA), ("StudyTime", TM)):
        try:
            parse(header.get(keyword))
        except ValueError:
            setattr(header, keyword, "")
    if header.PatientSex not in ("M", "F", "O"):
        header.PatientSex = ""
    header.FrameOfReferenceUID = header.get("FrameOfReferenceUID") or uid.generate_uid()


def _make_plain(header: Dataset, one: Slice) -> None:
    """highdicom refuses a series of several multi-frame files, or one whose frames each state their orientation."""
    for keyword in ("NumberOfFrames", "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        header.pop(keyword, None)
    header.SOPClassUID, header.Modality = uid.CTImageStorage, "CT"
    header.ImagePositionPatient = one.position_mm.round(6).tolist()
    header.ImageOrientationPatient = one.axes.round(9).ravel().tolist()
    header.PixelSpacing, header.SliceThickness = list(one.pixel_mm[::-1]), one.thickness_mm
