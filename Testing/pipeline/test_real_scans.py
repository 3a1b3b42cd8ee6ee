import numpy as np
import pytest
import SimpleITK as sitk
import torch

from slenderseg import api
from slenderseg.cartilage import curves
from slenderseg.cartilage.checks import GLIMPSED, HOLDS_METAL, LIKE_A_TUBE, NO_COUNT
from slenderseg.cartilage.findings import examine
from slenderseg.cartilage.growing import grow_labels
from slenderseg.cartilage.measures import measure_cartilages
from slenderseg.cartilage.review import DOUBTS_TAG
from slenderseg.cartilage.tracing import read_tracing, traced_lines
from slenderseg.cartilage.unfolding import chest_axis
from slenderseg.io.geometry import like, upright
from slenderseg.io.volumes import read_ct
from slenderseg.networks.cartilage_inference import segment_cartilages
from slenderseg.networks.model_file import load_model
from support.accuracy import accuracy_of, labelled
from support.data import SPLITS, TEST_CASES, TRACINGS, needs_scans, scan_of
from support.hardware import with_implanted
from support.variants import ending_at


@pytest.fixture(scope="module")
def accuracies():
    network, scans = load_model().network, (labelled(case, read_ct(scan_of(case))) for case in TEST_CASES)
    return [accuracy_of(scan, segment_cartilages(scan.ct, network, torch.device("cpu"))) for scan in scans]


def test_the_shipped_model_saw_no_test_scan():
    training = load_model().training
    real = [case for case in training["cases"] + training["held_out"] if "phantom" not in case]
    assert {SPLITS[case] for case in real} == {"train"}


@needs_scans
def test_cartilages_are_found_and_numbered(accuracies):
    assert len(accuracies) == 5
    assert sum(len(one.not_right) for one in accuracies) <= 0.02 * sum(len(one.outcomes) for one in accuracies)
    assert not any(one.swapped for one in accuracies)
    assert np.mean([one.dsc for one in accuracies]) >= 0.82
    assert np.mean([one.nsd for one in accuracies]) >= 0.78
    assert sum(sum(one.bridges) for one in accuracies) >= 9


@needs_scans
def test_the_usual_donors_are_numbered_and_measured(accuracies):
    donors = [o for one in accuracies for name, o in one.outcomes.items() if name[1:] in ("6", "7", "8")]
    assert all(outcome.is_numbered_right for outcome in donors)
    errors = np.abs([outcome.errors_mm for outcome in donors if outcome.true.status == "complete"])
    assert (np.median(errors, axis=0) <= (4, 1, 1)).all()
    assert np.mean(errors[:, 0] <= 10) >= 0.9


@needs_scans
def test_the_lower_chest_of_a_held_out_scan_keeps_its_numbers_and_doubts_them():
    ct, lines = upright(read_ct(scan_of("lctsc_c09"))), traced_lines(read_tracing(TRACINGS / "lctsc_c09.mrk.json"))
    lower = ct[:, :, : ct.TransformPhysicalPointToIndex(lines["R4"][0].tolist())[2]]
    found = examine(lower, segment_cartilages(lower, load_model().network, torch.device("cpu")).segmentation).found
    assert all(NO_COUNT in cartilage.doubts for cartilage in found)
    centres = {cartilage.name: cartilage.centre_mm for cartilage in found}
    for name in ("L6", "L7", "L8", "R6", "R7", "R8"):
        assert min(lines, key=lambda other: np.linalg.norm(lines[other].mean(axis=0) - centres[name])) == name


@needs_scans
def test_a_run_that_the_segmenter_miscounts_is_put_right_and_its_last_number_is_left_in_doubt():
    scan = ending_at(labelled("lctsc_c09", read_ct(scan_of("lctsc_c09"))), 5, below_mm=5)
    segmented = segment_cartilages(scan.ct, load_model().network, torch.device("cpu"))
    assert accuracy_of(scan, segmented).not_right == []
    assert segmented.evidence["L4"].number < 0.5
    assert examine(scan.ct, segmented.segmentation).cartilages["L8"].doubts == (GLIMPSED,)


@needs_scans
def test_the_upper_chest_of_a_held_out_scan_is_taken_and_numbered():
    scan = ending_at(labelled("lctsc_c09", read_ct(scan_of("lctsc_c09"))), 4, below_mm=5)
    assert accuracy_of(scan, segment_cartilages(scan.ct, load_model().network, torch.device("cpu"))).not_right == []


@needs_scans
def test_blank_slices_around_a_scan_change_nothing():
    ct, network = upright(read_ct(scan_of("lctsc_c09")))[:, :, 12:], load_model().network
    padded = sitk.ConstantPad(ct, (0, 0, 20), (0, 0, 10), -1024)
    plain, blank = (segment_cartilages(scan, network, torch.device("cpu")).segmentation for scan in (ct, padded))
    np.testing.assert_array_equal(sitk.GetArrayFromImage(blank.labels)[20:-10], sitk.GetArrayFromImage(plain.labels))
    assert examine(padded, blank).cartilages["R7"].status == "truncated"


@needs_scans
@pytest.mark.parametrize(("case", "is_found"), [("lctsc_c04", True), ("cptac_lscc_c3n00247", False)])
def test_a_calcified_stub_counts_as_a_10th_and_a_cut_rib_is_only_a_doubt(case, is_found):
    segmented = segment_cartilages(read_ct(scan_of(case)), load_model().network, torch.device("cpu"))
    assert ("R9" in segmented.evidence, "R10" in segmented.evidence) == (True, is_found)
    assert (GLIMPSED in segmented.segmentation.tags["R10"][DOUBTS_TAG]) != is_found


@needs_scans
def test_the_back_alone_is_refused_as_no_chest():
    ct = upright(read_ct(scan_of("lctsc_c09")))
    with pytest.raises(api.InputError, match="CT of the chest"):
        segment_cartilages(ct[:, ct.GetSize()[1] // 2 :, :], load_model().network, torch.device("cpu"))


@needs_scans
def test_a_chest_stored_upside_down_is_refused():
    ct = upright(read_ct(scan_of("lctsc_c00")))
    with pytest.raises(api.InputError, match=r"could be numbered.*orientation"):
        segment_cartilages(like(sitk.GetArrayFromImage(ct)[::-1], ct), load_model().network, torch.device("cpu"))


@needs_scans
def test_psm_halves_the_templates_distance(accuracies):
    assert all(one.landmarks_mm <= one.template_mm / 2 for one in accuracies)


@needs_scans
def test_axis_order_changes_nothing_and_mirroring_is_noticed(tmp_path):
    ct = read_ct(scan_of("dicom_lungdx_a0001"))
    sitk.WriteImage(sitk.DICOMOrient(ct, "SRA"), str(tmp_path / "turned.nrrd"))
    sitk.WriteImage(like(sitk.GetArrayFromImage(ct)[..., ::-1], ct), str(tmp_path / "mirrored.nrrd"))
    scans = {
        "plain": scan_of("dicom_lungdx_a0001"),
        "turned": tmp_path / "turned.nrrd",
        "mirrored": tmp_path / "mirrored.nrrd",
    }
    results = {name: api.cartilage(path, tmp_path / name) for name, path in scans.items()}
    plain, turned = (
        upright(sitk.ReadImage(str(tmp_path / name / "cartilage.seg.nrrd"))) for name in ("plain", "turned")
    )
    np.testing.assert_array_equal(sitk.GetArrayViewFromImage(plain), sitk.GetArrayViewFromImage(turned))
    assert (tmp_path / "plain" / "measurements.csv").read_text() == (
        tmp_path / "turned" / "measurements.csv"
    ).read_text()
    warned = [name for name, result in results.items() if any("heart and liver" in text for text in result.warnings)]
    assert warned == ["mirrored"]


@needs_scans
@pytest.mark.parametrize(("case", "name"), [("lctsc_c10", "R5"), ("lidc_0006", "R6")])
def test_a_centerline_reaches_the_rib_past_a_bridge_on_a_bend(case, name):
    ct = upright(read_ct(scan_of(case)))
    near = {"R4", "R5", "R6", "R7"}
    strokes = [s for s in read_tracing(TRACINGS / f"{case}.mrk.json") if s.owners and set(s.owners) <= near]
    cartilage = measure_cartilages(ct, grow_labels(ct, strokes, chest_axis(ct)))[name]
    assert cartilage.length_mm == pytest.approx(curves.length(traced_lines(strokes)[name]), abs=4)


@needs_scans
@pytest.mark.parametrize(("kind", "name", "doubt"), [("drain", "L8", LIKE_A_TUBE), ("pectus bar", "L4", HOLDS_METAL)])
def test_hardware_that_the_networks_take_for_cartilage_is_in_doubt(kind, name, doubt):
    ct = with_implanted(labelled("lctsc_c09", read_ct(scan_of("lctsc_c09"))), kind).ct
    cartilages = examine(ct, segment_cartilages(ct, load_model().network, torch.device("cpu")).segmentation).cartilages
    assert doubt in cartilages[name].doubts
    assert doubt not in cartilages["R7"].doubts
