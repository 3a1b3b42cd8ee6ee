import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.fileset import FileSet

from slenderseg.errors import InputError
from slenderseg.io.geometry import index_to_world, touches_edge, upright
from slenderseg.io.volumes import patient_of, read_ct
from support.dicom_series import edit_series, join_frames, recode, write_scan, write_series
from support.shapes import measured, round_tube

COMPRESSED = [uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless]
OTHER_SYNTAXES = [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian]


@pytest.fixture
def ct():
    image = sitk.GetImageFromArray(np.random.default_rng(0).integers(-1024, 1500, (5, 36, 40), dtype=np.int16))
    image.SetSpacing((0.7, 0.8, 2.5))
    image.SetOrigin((-20, 15, 300))
    return image


def assert_reads_as(path, expected):
    image = upright(read_ct(path))
    np.testing.assert_array_equal(sitk.GetArrayViewFromImage(image), sitk.GetArrayViewFromImage(expected))
    for geometry in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(image, geometry)() == pytest.approx(getattr(expected, geometry)())


def files_in(folder):
    return sorted(folder.glob("*.dcm"))


@pytest.mark.parametrize("syntax", COMPRESSED + OTHER_SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_every_transfer_syntax(ct, tmp_path, syntax):
    write_series(ct, tmp_path)
    for path in files_in(tmp_path):
        recode(path, syntax)
    assert_reads_as(tmp_path, ct)


@pytest.mark.parametrize("syntax", COMPRESSED, ids=lambda syntax: syntax.keyword)
def test_a_cut_off_compressed_slice_is_refused(ct, tmp_path, syntax):
    write_series(ct, tmp_path)
    last = files_in(tmp_path)[-1]
    recode(last, syntax)
    last.write_bytes(last.read_bytes()[:-300])
    with pytest.raises(InputError, match=r"slice4\.dcm is cut off"):
        read_ct(tmp_path)


def test_an_unknown_compression_is_named(ct, tmp_path):
    write_series(ct, tmp_path)
    for path in files_in(tmp_path):
        recode(path, uid.RLELossless)
    edit_series(tmp_path, lambda header: setattr(header.file_meta, "TransferSyntaxUID", uid.MPEG2MPML))
    with pytest.raises(InputError, match="compressed in a way that cannot be read"):
        read_ct(tmp_path)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1], ids=["plain", "compressed"])
@pytest.mark.parametrize("shared", [True, False], ids=["shared", "per frame"])
@pytest.mark.parametrize(
    "sop_class", [uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage], ids=["enhanced", "converted"]
)
def test_multi_frame_as_a_folder_or_a_file(ct, tmp_path, sop_class, shared, syntax):
    write_series(ct, tmp_path, PatientID="7")
    join_frames([files_in(tmp_path)[index] for index in (3, 0, 4, 1, 2)], tmp_path / "all.dcm", sop_class, shared)
    recode(tmp_path / "all.dcm", syntax)
    assert_reads_as(tmp_path, ct)
    assert_reads_as((tmp_path / "all.dcm").rename(tmp_path / "IM1"), ct)
    assert patient_of(tmp_path / "IM1").identifier == "7"


def rescale_by_height(header):
    hu, header.RescaleIntercept = header.pixel_array - 1024, -round(4 * header.ImagePositionPatient[2])
    header.RescaleSlope, header.PixelData = 0.5, (2 * (hu - int(header.RescaleIntercept))).astype("<i2").tobytes()


def test_each_slice_and_frame_has_its_own_scale(ct, tmp_path):
    write_series(ct, tmp_path)
    edit_series(tmp_path, rescale_by_height)
    recode(tmp_path / "slice4.dcm", uid.RLELossless)
    join_frames(files_in(tmp_path)[:3], tmp_path / "three.dcm", shared=False)
    assert_reads_as(tmp_path, ct)
    recode(tmp_path / "three.dcm", uid.RLELossless)
    with pytest.raises(InputError, match="a scale for each frame"):
        read_ct(tmp_path)


def test_a_disc_with_a_dicomdir_a_scout_and_a_dose_report(ct, tmp_path):
    study = {"PatientID": "7", "StudyDate": "20240309", "StudyTime": "1200", "StudyID": "1", "InstanceNumber": 1}
    write_series(ct, tmp_path / "loose", SeriesNumber=2, **study)
    write_series(ct, tmp_path / "loose", "scout", SeriesNumber=1, ImageType=["ORIGINAL", "", "LOCALIZER"], **study)
    disc = FileSet()
    for path in files_in(tmp_path / "loose"):
        disc.add(path)
    disc.write(tmp_path / "disc")
    report = pydicom.dcmread(tmp_path / "loose" / "slice0.dcm")
    del report[0x00200032:]
    report.SOPClassUID, report.Modality = uid.XRayRadiationDoseSRStorage, "SR"
    report.save_as(tmp_path / "disc" / "DOSE", enforce_file_format=True)
    assert not list((tmp_path / "disc").rglob("*.*"))
    assert_reads_as(tmp_path / "disc", ct)
    with pytest.raises(InputError, match="Give the folder"):
        read_ct(tmp_path / "disc" / "DICOMDIR")


@pytest.mark.parametrize(("position", "order"), [("FFS", "RPI"), ("HFP", "RAS"), ("FFP", "LAI"), ("HFDL", "ALS")])
def test_left_stays_left_however_the_patient_lay(ct, tmp_path, position, order):
    write_series(sitk.DICOMOrient(ct, order), tmp_path, PatientPosition=position)
    assert_reads_as(tmp_path, ct)


def test_a_second_copy_changes_nothing(ct, tmp_path):
    write_series(ct, tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "a" / "slice2.dcm").unlink()
    assert_reads_as(tmp_path, ct)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1], ids=["plain", "compressed"])
@pytest.mark.parametrize(
    ("kind", "stored", "declared"),
    [("i2", -2000, -2000), ("i2", -2000, None), ("i2", 4000, 4000), ("u2", 63536, 63536), ("u2", 63536, None)],
)
def test_padding_is_air_and_metal_stays_bright(ct, tmp_path, kind, stored, declared, syntax):
    def pad(header):
        pixels = header.pixel_array.astype(kind)
        pixels[:4, :6], pixels[20, 20], pixels[20, 22] = stored, np.iinfo(kind).max, 4000
        header.set_pixel_data(pixels, "MONOCHROME2", 16)
        if declared:
            header.add_new("PixelPaddingValue", "SS" if kind == "i2" else "US", declared)

    write_series(ct, tmp_path)
    edit_series(tmp_path, pad)
    for path in files_in(tmp_path):
        recode(path, syntax)
    ct[:6, :4, :], ct[20:21, 20:21, :], ct[22:23, 20:21, :] = -1024, min(np.iinfo(kind).max - 1024, 32767), 2976
    assert_reads_as(tmp_path, ct)


def test_bits_above_the_stored_ones_are_no_part_of_the_value(ct, tmp_path):
    def overlay(header):
        header.PixelData = (header.pixel_array | 0x4000).tobytes()
        header.PixelRepresentation, header.BitsStored, header.HighBit = 0, 12, 11

    write_series(ct, tmp_path)
    edit_series(tmp_path, overlay)
    assert_reads_as(tmp_path, ct)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"Modality": "MR", "SOPClassUID": uid.MRImageStorage}, "only MR images"),
        ({"RescaleType": "MGML"}, "MGML rather than Hounsfield units"),
        ({"RescaleType": "Z_EFF"}, "Z_EFF rather than Hounsfield units"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "only scouts"),
        ({"ImageOrientationPatient": None}, "no position or orientation"),
        ({"ImageOrientationPatient": [0] * 6}, "impossible orientation"),
        ({"ImagePositionPatient": [0, 0, 0]}, "at one position"),
    ],
)
def test_what_is_no_ct_series_is_named(ct, tmp_path, overrides, cause):
    write_series(ct, tmp_path, **overrides)
    with pytest.raises(InputError, match=cause):
        read_ct(tmp_path)


def ramp(points):
    """Steep enough to show a slice that is out of place by a tenth of a millimetre, inside a body with air around."""
    return np.where(np.abs(points[..., :2]).max(axis=-1) < 17, points @ (10, -20, 30) + 500, -1000).round()


@pytest.mark.parametrize(
    ("heights", "tilt", "thickness", "step"),
    [
        (np.arange(12) * 2.0, 20, 2, 1.879),
        (np.arange(12) * 2.0, -12, 2, 1.956),
        ([0, 1, 2, 3, 5, 6, 7, 8], 0, 1, 1),
        ([0, 1, 2, 3, 4, 5, 10, 15, 20], 0, 5, 5),
        ([0, 2.5, 5, 7.5, 10, 13.3, 16.6, 19.9], 0, None, 3.317),
        ([0, 1, 2, 3, 4, 5.5, 7, 8.5, 10], 15, 1, 1.207),
    ],
    ids=["tilted", "tilted back", "one thin slice lost", "thin then thick", "uneven", "tilted and uneven"],
)
def test_tilted_and_uneven_slices_keep_every_point_in_its_place(tmp_path, heights, tilt, thickness, step):
    write_scan(tmp_path, ramp, heights, tilt, SliceThickness=thickness)
    image = read_ct(tmp_path)
    values = sitk.GetArrayViewFromImage(image)
    points = index_to_world(image, np.indices(values.shape).transpose(1, 2, 3, 0))
    inner = np.abs(points[..., :2]).max(axis=-1) < 15
    assert inner.sum(axis=(1, 2)).min() > 1000
    assert np.abs(values - ramp(points))[inner].max() <= 2
    assert image.GetSpacing()[2] == pytest.approx(step, abs=1e-3)
    assert image.GetSpacing()[2] * (len(values) - 1) == pytest.approx(heights[-1] * np.cos(np.radians(tilt)), abs=1e-3)


@pytest.mark.parametrize(
    ("heights", "tilt"),
    [(range(44), 0), (range(44), 20), (range(44), -20), ([*range(20), *np.arange(20, 44, 1.5)], 0)],
    ids=["clean", "tilted", "tilted back", "uneven"],
)
def test_a_slanting_rod_keeps_its_length(tmp_path, heights, tilt):
    rod = round_tube(np.linspace((-10, -10, 12), (10, 10, 32), 200), 6)
    write_scan(tmp_path, lambda points: 1100 * rod(points) - 1000, heights, tilt)
    found = measured(upright(read_ct(tmp_path) > -450))["L1"]
    assert (found.status, found.length_mm) == ("complete", pytest.approx(20 * 3**0.5, abs=1))


@pytest.mark.parametrize("tilt", [20, -20])
def test_what_the_edge_of_a_tilted_slice_cuts_off_still_touches_the_edge(tmp_path, tilt):
    def rod_in_a_body(points):
        return np.where(np.hypot(points[..., 0], points[..., 2] - 20) < 3, 500, 0)

    write_scan(tmp_path, rod_in_a_body, np.arange(20) * 2.0, tilt)
    image = read_ct(tmp_path)
    rod = np.argwhere(sitk.GetArrayViewFromImage(image) > 250)
    assert touches_edge(image.GetSize()[::-1], rod[index_to_world(image, rod)[:, 1] < 0])


@pytest.mark.parametrize("tilt", [0, 15])
@pytest.mark.parametrize("heights", [[0, 1, 2, 3, 6, 7, 8], [0, 5, 15, 20, 25], [0, 1, 2, 3, 4, 40]])
def test_missing_slices_are_refused(tmp_path, heights, tilt):
    write_scan(tmp_path, ramp, heights, tilt, SliceThickness=heights[1])
    with pytest.raises(InputError, match=r"missing or uneven .* after slice\d\.dcm"):
        read_ct(tmp_path)
