"""Read the CT series in a folder, or in one multi-frame file."""

from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

from slenderseg.io.dicom_headers import Slice, cut_off, tolerating_odd_values
from slenderseg.io.dicom_pixels import hounsfield_of
from slenderseg.io.dicom_series import find_series
from slenderseg.io.patients import Patient, patient_from
from slenderseg.io.slice_stacks import image_of, several_at_one_place, stack_of


def read_series(folder: Path, series: str | None = None) -> tuple[sitk.Image, Patient]:
    stack = stack_of(find_series(folder, series), folder)
    slices = [*stack.slices, *(one for _, one in stack.repeats)]
    if broken := [one.file.path for one in slices if not one.file.is_whole]:
        raise cut_off(broken[0])
    values, repeated = np.split(hounsfield_of(slices), [len(stack.slices)])
    if not all(np.array_equal(values[index], again) for (index, _), again in zip(stack.repeats, repeated, strict=True)):
        raise several_at_one_place(folder)
    return image_of(stack, values), _patient_in(stack.slices[0])


def read_patient(folder: Path, series: str | None = None) -> Patient:
    return _patient_in(find_series(folder, series)[0])


def _patient_in(one: Slice) -> Patient:
    keys = "PatientID", "StudyDate", "PatientBirthDate", "PatientAge"
    with tolerating_odd_values():
        header = pydicom.dcmread(one.file.path, stop_before_pixels=True)
        return patient_from(*(str(header.get(key) or "") for key in keys))
