import numpy as np
import pytest
import SimpleITK as sitk

from slenderseg.cartilage import checks
from slenderseg.cartilage.findings import examine
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.io.geometry import labels_on_grid, upright
from slenderseg.io.slice_thickness import slice_thicknesses_mm, thick_slices_in_words
from slenderseg.io.volumes import read_ct
from support.accuracy import Labelled
from support.cages import cage
from support.data import needs_scans, scan_of
from support.thick_slices import PLANES, in_slices, overlapping, resampled


def thick(ct, mm, plane="axial"):
    return in_slices(Labelled(ct, ct, {}), plane, mm).ct


@pytest.fixture(scope="module")
def thin():
    """A real scan in slices of 1 mm."""
    return upright(read_ct(scan_of("lidc_0314")))


@needs_scans
@pytest.mark.parametrize("case", ["lidc_0314", "nlst_a", "lidc_0013", "lctsc_c03", "dicom_lungdx_a0001"])
def test_a_real_scan_is_as_thick_as_its_spacing_and_stays_so_when_resampled(case):
    ct = upright(read_ct(scan_of(case)))
    step = ct.GetSpacing()[2]
    assert slice_thicknesses_mm(ct)[2] == step
    assert slice_thicknesses_mm(resampled(ct, step / 3))[2] == pytest.approx(step, rel=0.3)


@needs_scans
@pytest.mark.parametrize("nearest", [False, True])
@pytest.mark.parametrize("plane", PLANES)
def test_resampling_hides_neither_the_thickness_nor_its_axis(thin, plane, nearest):
    axis = 2 - PLANES.index(plane)
    found = list(slice_thicknesses_mm(resampled(thick(thin, 5, plane), 1, axis, nearest)))
    assert found.pop(axis) == pytest.approx(5, abs=1)
    assert max(found) < 2.5


@needs_scans
def test_overlapping_slices_of_5_mm_are_over_the_limit_for_ends(thin):
    assert 4 < slice_thicknesses_mm(overlapping(thin, 5)[:, :, ::2])[2] < 6


@needs_scans
def test_denoising_a_thin_scan_does_not_take_it_over_that_limit(thin):
    assert max(slice_thicknesses_mm(sitk.Median(thin[:, :, 100:200], (1, 1, 1)))) < 4


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 40, 2), (30, 30, 30)])
@pytest.mark.parametrize("hu", [-1000, 40])
def test_a_blank_volume_goes_by_its_spacing(shape, hu):
    ct = sitk.GetImageFromArray(np.full(shape, hu, np.int16))
    ct.SetSpacing((0.7, 0.7, 3))
    assert slice_thicknesses_mm(ct) == (0.7, 0.7, 3)


def test_the_edges_in_a_drawn_volume_are_not_taken_for_noise():
    assert slice_thicknesses_mm(cage()[0]) == (1, 1, 1)


def test_slices_of_2_mm_get_no_warning_on_a_finer_grid(phantom):
    ct = resampled(thick(phantom.ct, 2), 0.7)
    assert thick_slices_in_words(slice_thicknesses_mm(ct), ct.GetSpacing()) is None


@pytest.mark.parametrize(
    ("mm", "expected"), [(3, set()), (5, {checks.THICK_SLICES}), (8, {checks.THICK_SLICES, checks.COARSE_OUTLINE})]
)
def test_a_resampled_scan_keeps_its_doubts_and_warning_in_any_voxel_order(phantom, mm, expected):
    ct = sitk.DICOMOrient(resampled(thick(phantom.ct, mm), 1), "SLP")
    findings = examine(ct, Segmentation(labels_on_grid(phantom.labels, ct)))
    assert set(findings.cartilages["R7"].doubts) == expected
    assert any(f"1 mm apart, but by their noise about {mm} mm thick" in warning for warning in findings.warnings)
