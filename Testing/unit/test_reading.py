import gzip

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image

from slenderseg.errors import InputError
from slenderseg.io.geometry import upright
from slenderseg.io.volumes import check_hounsfield, read_ct
from support.dicom_series import write_series


@pytest.fixture
def ct():
    image = sitk.GetImageFromArray(np.random.default_rng(0).integers(-1024, 1500, (12, 40, 50), dtype=np.int16))
    image.SetSpacing((0.7, 0.8, 2.5))
    image.SetOrigin((-20, 15, 300))
    return image


def assert_same(image, expected):
    image = upright(image)
    np.testing.assert_array_equal(sitk.GetArrayViewFromImage(image), sitk.GetArrayViewFromImage(expected))
    assert (*image.GetOrigin(), *image.GetSpacing()) == pytest.approx((*expected.GetOrigin(), *expected.GetSpacing()))


def assert_refused(command, tmp_path, path, cause, *options):
    status, output, errors = command("cartilage", path, "-o", tmp_path / "out", *options)
    assert (status, output, len(errors.splitlines())) == (2, "", 1), errors
    assert cause in errors
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("order", ["LPS", "RAI", "SAL"])
@pytest.mark.parametrize("name", ["ct.nii.gz", "ct.nii", "thorax ü 胸.nrrd", "ct.mha", "ct.mhd", "dicom"])
def test_every_format_and_voxel_order(ct, tmp_path, name, order):
    stored = sitk.DICOMOrient(ct, order)
    if name == "dicom":
        write_series(stored, tmp_path / name)
    else:
        sitk.WriteImage(stored, str(tmp_path / name))
    assert_same(read_ct(tmp_path / name), ct)


@pytest.mark.parametrize("padding", [np.int16(-3024), np.float32(-2048), np.float32("nan")])
def test_padding_is_air(ct, tmp_path, padding):
    values = sitk.GetArrayFromImage(ct).astype(padding.dtype)
    values[:, :5] = padding
    sitk.WriteImage(sitk.GetImageFromArray(values), str(tmp_path / "ct.nrrd"))
    read = sitk.GetArrayFromImage(read_ct(tmp_path / "ct.nrrd"))
    assert (read[:, :5] == -1024).all()
    assert (read[:, 5:] == values[:, 5:]).all()


@pytest.mark.parametrize("kept", [0, 0.002, 0.5, 0.98])
@pytest.mark.parametrize(
    ("name", "packed"),
    [("a.nii.gz", True), ("a.nii", False), ("a.nrrd", True), ("a.nrrd", False), ("a.mha", True), ("a.mha", False)],
)
def test_a_cut_off_file_is_refused(command, ct, tmp_path, name, packed, kept):
    path = tmp_path / name
    sitk.WriteImage(ct, str(path), packed)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert_refused(command, tmp_path, path, "cut off")


def test_a_cut_off_nifti_that_was_zipped_afterwards_is_refused(command, ct, tmp_path):
    sitk.WriteImage(ct, str(tmp_path / "a.nii"))
    (tmp_path / "b.nii.gz").write_bytes(gzip.compress((tmp_path / "a.nii").read_bytes()[:-500]))
    assert_refused(command, tmp_path, tmp_path / "b.nii.gz", "cut off")


def test_what_is_no_ct_volume_is_refused(command, ct, tmp_path):
    (tmp_path / "empty").mkdir()
    Image.new("RGB", (64, 64)).save(tmp_path / "photo.png")
    sitk.WriteImage(ct[:, :, :1], str(tmp_path / "slice.nrrd"))
    sitk.WriteImage(sitk.JoinSeries([ct, ct]), str(tmp_path / "phases.nii.gz"))
    sitk.WriteImage(sitk.Compose([ct, ct]), str(tmp_path / "colour.nrrd"))
    sitk.WriteImage(sitk.Abs(ct), str(tmp_path / "mr.nrrd"))
    write_series(ct, tmp_path / "series")
    for name, cause in {
        "empty": "no DICOM CT series",
        "missing.nrrd": "not there",
        "photo.png": "2D picture",
        "slice.nrrd": "2D picture",
        "phases.nii.gz": "several volumes",
        "colour.nrrd": "several values",
        "mr.nrrd": "Hounsfield",
        "series/slice0.dcm": "single DICOM file",
    }.items():
        assert_refused(command, tmp_path, tmp_path / name, cause)


def test_values_that_lost_their_offset_are_not_hounsfield_units(phantom):
    check_hounsfield(phantom.ct)
    shifted = phantom.ct + 1024
    with pytest.raises(InputError, match="no air"):
        check_hounsfield(shifted)
    shifted[:3, :3, :] = -1024
    with pytest.raises(InputError, match="near 1000"):
        check_hounsfield(shifted)


def test_a_volume_without_orientation_is_refused(command, ct, tmp_path):
    for name in ("a.nii", "a.mha", "a.vtk"):
        sitk.WriteImage(ct, str(tmp_path / name))
    nifti, meta = (tmp_path / "a.nii").read_bytes(), (tmp_path / "a.mha").read_bytes()
    (tmp_path / "a.nii").write_bytes(nifti[:252] + bytes(4) + nifti[256:])
    (tmp_path / "a.mha").write_bytes(meta.replace(b"TransformMatrix = 1 0 0 0 1 0 0 0 1\n", b""))
    header = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 4 4\nspacings: 1 1 1\nencoding: raw\n\n"
    (tmp_path / "a.nrrd").write_bytes(header + bytes(64))
    for name in ("a.nii", "a.mha", "a.vtk", "a.nrrd"):
        assert_refused(command, tmp_path, tmp_path / name, "no orientation")


def test_other_objects_beside_the_series_are_passed_over(ct, tmp_path):
    series = write_series(ct, tmp_path / "study" / "series 2")
    write_series(ct[:, :, :5], tmp_path, "scout", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_series(ct, tmp_path, "pet", Modality="PT", SOPClassUID=pydicom.uid.PositronEmissionTomographyImageStorage)
    write_series(ct[:, :, :1], tmp_path, "dose", SOPClassUID=pydicom.uid.SecondaryCaptureImageStorage)
    write_series(sitk.DICOMOrient(ct, "LIP")[:, :, :1], tmp_path, "plan", SeriesInstanceUID=series)
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / ".DS_Store").write_bytes(bytes(300))
    assert_same(read_ct(tmp_path), ct)


def test_several_series_are_listed_and_one_can_be_chosen(ct, tmp_path):
    first, second = write_series(ct, tmp_path, "a"), write_series(ct[:, :, :6], tmp_path, "b")
    with pytest.raises(InputError, match=f"--series: {first} .12 slices.*{second} .6 slices"):
        read_ct(tmp_path)
    with pytest.raises(InputError, match=r"no CT series 1\.2\.3"):
        read_ct(tmp_path, "1.2.3")
    assert_same(read_ct(tmp_path, second), ct[:, :, :6])


def add_phase(folder):
    header = pydicom.dcmread(folder / "slice5.dcm")
    header.PixelData = header.PixelData[::-1]
    header.save_as(folder / "later.dcm")


def zoom_one(folder):
    header = pydicom.dcmread(folder / "slice5.dcm")
    header.PixelSpacing = [0.9, 0.9]
    header.save_as(folder / "slice5.dcm")


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "slice5.dcm").unlink(), "missing or uneven"),
        (add_phase, "several different slices at one position"),
        (lambda folder: cut(folder / "slice5.dcm", -100), "cut off"),
        (lambda folder: cut(folder / "slice11.dcm", 500), "slice11.dcm is"),
        (zoom_one, "differ in pixel size"),
    ],
)
def test_a_series_that_would_give_wrong_lengths_is_refused(command, ct, tmp_path, damage, cause):
    write_series(ct, tmp_path / "series")
    damage(tmp_path / "series")
    assert_refused(command, tmp_path, tmp_path / "series", cause)
