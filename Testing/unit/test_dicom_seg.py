import json
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import IGNORED, NAMES, colour_of
from slenderseg.cartilage.checks import MISSING_ABOVE, UNSURE_NUMBER
from slenderseg.cartilage.dicom_seg import check_dicom_seg_source, write_dicom_seg
from slenderseg.cartilage.findings import Findings
from slenderseg.cartilage.measures import Cartilage
from slenderseg.cartilage.result_files import Origin
from slenderseg.errors import InputError
from slenderseg.io.geometry import index_to_world, like
from slenderseg.io.volumes import read_ct
from support.dicom_series import edit_series, join_frames, write_scan, write_series

FINDINGS = Findings(
    {name: Cartilage(name, "absent") for name in NAMES}
    | {
        "L7": Cartilage("L7", "complete", reviewed=True),
        "R6": Cartilage("R6", "truncated", doubts=(UNSURE_NUMBER, MISSING_ABOVE)),
        "R10": Cartilage("R10", "outside_scan", doubts=(UNSURE_NUMBER,)),
    },
    ("In doubt: R6.", "The segment '胸' was left out."),
    {},
    (),
)
EVEN = np.arange(10) * 2.0


def balls(points):
    """L7 at 700 HU on the left, R6 at 1600 on the right and higher up, and something undecided."""
    places = {700: (12, -5, 5), 1600: (-10, 4, 13), 25500: (0, 12, 9)}
    return sum(hu * (np.linalg.norm(points - place, axis=-1) < 4) for hu, place in places.items())


def labels_of(folder):
    ct = read_ct(folder)
    points = index_to_world(ct, np.indices(ct.GetSize()[::-1]).transpose(1, 2, 3, 0))
    return like((balls(points) // 100).astype(np.uint8), ct)


def written(tmp_path, labels=None, command="cartilage"):
    labels = labels_of(tmp_path / "ct") if labels is None else labels
    write_dicom_seg(tmp_path / "seg.dcm", tmp_path / "ct", None, labels, FINDINGS, Origin(command))
    return pydicom.dcmread(tmp_path / "seg.dcm")


def prone(folder):
    write_scan(folder.with_name("supine"), balls, EVEN)
    write_series(sitk.DICOMOrient(read_ct(folder.with_name("supine")), "LAI"), folder)


def multi_frame(folder):
    write_scan(folder, balls, EVEN)
    paths = sorted(folder.iterdir())
    join_frames(paths[:5][::-1], folder / "a.dcm", shared=False)
    join_frames(paths[5:], folder / "b.dcm")


SOURCES = {
    "plain": lambda folder: write_scan(folder, balls, EVEN, SliceThickness=3, SpacingBetweenSlices=-2),
    "prone": prone,
    "multi-frame": multi_frame,
    "tilted": lambda folder: write_scan(folder, balls, EVEN, 15),
    "uneven": lambda folder: write_scan(folder, balls, [0, 1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 17.5], SliceThickness=2),
}


@pytest.mark.parametrize("source", SOURCES)
def test_dcmqi_reads_each_cartilage_in_its_place_with_its_side(tmp_path, source):
    reader = Path(pytest.importorskip("dcmqi").__file__).parent / "bin" / "segimage2itkimage"
    SOURCES[source](tmp_path / "ct")
    labels = labels_of(tmp_path / "ct")
    written(tmp_path, labels)
    subprocess.run([reader, "--inputDICOM", tmp_path / "seg.dcm", "--outputDirectory", tmp_path], check=True)
    described = json.loads((tmp_path / "meta.json").read_bytes())["segmentAttributes"]
    found = {}
    for number, (segment,) in enumerate(described, 1):
        mask = sitk.ReadImage(str(tmp_path / f"{number}.nrrd"))
        if len(voxels := np.argwhere(sitk.GetArrayViewFromImage(mask))):
            expected = np.argwhere(sitk.GetArrayViewFromImage(labels) == segment["labelID"])
            np.testing.assert_allclose(index_to_world(mask, voxels), index_to_world(labels, expected), atol=0.01)
            found[segment["SegmentLabel"]] = segment["SegmentedPropertyTypeModifierCodeSequence"]["CodeMeaning"]
            colour = 255 * np.array(colour_of(NAMES[segment["labelID"] - 1]))
            assert segment["recommendedDisplayRGBValue"] == pytest.approx(colour, abs=30)  # It assumes D65 white.
    assert found == {"costal cartilage L7": "Left", "costal cartilage R6 (cut off, in doubt)": "Right"}


@pytest.mark.parametrize("source", SOURCES)
def test_each_frame_refers_to_the_slice_that_it_lies_on(tmp_path, source):
    SOURCES[source](tmp_path / "ct")
    headers = {header.SOPInstanceUID: header for header in map(pydicom.dcmread, (tmp_path / "ct").iterdir())}
    seg, is_resampled = written(tmp_path), source in ("tilted", "uneven")
    (series,) = seg.ReferencedSeriesSequence
    assert {item.ReferencedSOPInstanceUID for item in series.ReferencedInstanceSequence} == set(headers)
    axes = seg.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0].ImageOrientationPatient
    for frame, mask in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        (image,) = frame.DerivationImageSequence[0].SourceImageSequence
        header = place = headers[image.ReferencedSOPInstanceUID]
        pixels = header.pixel_array
        if source == "multi-frame":
            place = header.PerFrameFunctionalGroupsSequence[image.ReferencedFrameNumber - 1].PlanePositionSequence[0]
            pixels = pixels[image.ReferencedFrameNumber - 1]
        offset = np.subtract(frame.PlanePositionSequence[0].ImagePositionPatient, place.ImagePositionPatient)
        assert abs(offset @ np.cross(axes[:3], axes[3:])) <= (1 if source == "uneven" else 0.001)
        assert image.ReferencedSOPClassUID == header.SOPClassUID
        assert image.SpatialLocationsPreserved == ("NO" if is_resampled else "YES")
        if not is_resampled:
            hu = 100 * frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber
            np.testing.assert_array_equal(mask, pixels - 1024 == hu)
    assert series.SeriesInstanceUID == header.SeriesInstanceUID != seg.SeriesInstanceUID
    assert (seg.StudyInstanceUID, seg.FrameOfReferenceUID) == (header.StudyInstanceUID, header.FrameOfReferenceUID)


def test_all_twenty_carry_their_number_status_and_doubts(tmp_path):
    write_scan(tmp_path / "ct", balls, EVEN)
    seg = written(tmp_path, command="measure")
    segments = dict(zip(NAMES, seg.SegmentSequence, strict=True))
    assert [segment.SegmentNumber for segment in segments.values()] == list(range(1, 21))
    assert (
        segments["L7"].SegmentDescription == "Left costal cartilage 7. Status: complete. Reviewed: yes. Doubts: none."
    )
    assert segments["R6"].SegmentDescription.endswith(f"Reviewed: no. Doubts: {UNSURE_NUMBER}; {MISSING_ABOVE}.")
    assert segments["L1"].SegmentLabel == "costal cartilage L1 (not found)"
    assert segments["R10"].SegmentLabel == "costal cartilage R10 (outside scan, in doubt)"
    assert segments["L7"].SegmentAlgorithmType == "SEMIAUTOMATIC"
    assert seg.ImageComments == "In doubt: R6. The segment '?' was left out."


@pytest.mark.parametrize("value", [0, IGNORED])
def test_no_cartilage_at_all(tmp_path, value):
    write_scan(tmp_path / "ct", balls, EVEN)
    assert not written(tmp_path, labels_of(tmp_path / "ct") * 0 + value).pixel_array.any()


@pytest.mark.parametrize(("characters", "name"), [("ISO_IR 100", "Müller^Zoë"), ("ISO_IR 192", "王^小明")])
def test_the_patient_stays_the_same(tmp_path, characters, name):
    patient = {"PatientName": name, "PatientID": "007", "PatientBirthDate": "20150102", "PatientSex": "F"}
    write_scan(tmp_path / "ct", balls, EVEN, SpecificCharacterSet=characters, **patient)
    seg = written(tmp_path)
    assert {keyword: seg.get(keyword) for keyword in patient} == patient


@pytest.mark.filterwarnings("ignore:.*Invalid value")
def test_an_anonymised_series(tmp_path):
    def anonymise(header):
        del header.PatientName, header.FrameOfReferenceUID
        header.PatientBirthDate, header.StudyTime, header.PatientSex = "00000000", "REMOVED", "U"
        header.SOPInstanceUID += ".01"

    write_scan(tmp_path / "ct", balls, EVEN)
    edit_series(tmp_path / "ct", anonymise)
    seg = written(tmp_path)
    for keyword in ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyTime", "AccessionNumber"):
        assert seg[keyword].is_empty
    assert seg.FrameOfReferenceUID.is_valid


@pytest.mark.parametrize(
    "change",
    [lambda header: header.pop("StudyInstanceUID"), lambda header: header.update({"SOPInstanceUID": "1.2"})],
    ids=["no study", "one UID for all"],
)
def test_a_series_without_uids_is_refused_early(tmp_path, change):
    write_scan(tmp_path, balls, EVEN)
    check_dicom_seg_source(tmp_path)
    edit_series(tmp_path, change)
    with pytest.raises(InputError, match="no UIDs of their own"):
        check_dicom_seg_source(tmp_path)


@pytest.mark.parametrize("version", [None, "0.22.0"])
def test_a_volume_file_or_a_missing_package_is_refused_early(tmp_path, monkeypatch, version):
    sitk.WriteImage(sitk.Image(4, 4, 4, sitk.sitkInt16), str(tmp_path / "ct.nrrd"))
    with pytest.raises(InputError, match="is not DICOM"):
        check_dicom_seg_source(tmp_path / "ct.nrrd")
    monkeypatch.setattr("slenderseg.cartilage.dicom_seg.installed_version", lambda name: version)
    with pytest.raises(InputError, match="needs highdicom"):
        check_dicom_seg_source(tmp_path)


def test_labels_on_another_grid_are_refused(tmp_path):
    write_scan(tmp_path / "ct", balls, EVEN)
    labels = labels_of(tmp_path / "ct")
    for other in (labels[:, :, 1:], labels[:30], sitk.DICOMOrient(labels, "RAS")):
        with pytest.raises(InputError, match="do not lie on the slices"):
            written(tmp_path, other)
    assert not (tmp_path / "seg.dcm").exists()
