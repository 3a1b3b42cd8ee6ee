import numpy as np
import pytest
import SimpleITK as sitk

from slenderseg.cartilage import checks, corrections
from slenderseg.cartilage.annotation import annotation_of
from slenderseg.cartilage.findings import examine
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.measures import measure_cartilages
from slenderseg.cartilage.review import DOUBTS_TAG, REVIEW_TAG
from slenderseg.io.geometry import averaged, filling, labels_on_grid, like, world_bounds
from support.accuracy import Labelled
from support.cages import BARS, cage
from support.thick_slices import in_slices

SWAP_SIDES = {label: (label + 9) % 20 + 1 for label in range(1, 21)}


def doubted(findings, reason):
    return {name for name, cartilage in findings.cartilages.items() if reason in cartilage.doubts}


def with_r7_cut_off(left_mm, right_mm):
    ct, labels = cage(L7={"length": left_mm}, R7={"length": 140})
    first = ct.TransformPhysicalPointToIndex((-BARS[7].inner - right_mm, 0.0, 0.0))[0]
    return ct[first:], Segmentation(labels[first:])


@pytest.mark.parametrize(
    ("change", "reason", "names"),
    [
        ({4: 14, 14: 4}, checks.WRONG_SIDE, {"L4", "R4"}),
        ({5: 6, 6: 5}, checks.OUT_OF_ORDER, {"L5", "L6"}),
        ({n: n + 1 for n in range(1, 10)} | {10: 0}, checks.UNEVEN_LEVEL, {"L3", "L5", "L7", "L8"}),
        ({3: 0, 13: 0} | {n: n - 1 for n in [*range(4, 11), *range(14, 21)]}, checks.WIDE_STEP, {"L3", "R3"}),
        ({8: 0}, checks.NOT_FOUND, {"L8"}),
        ({8: 0}, checks.MISSING_ABOVE, {"L9", "L10"}),
        ({1: 0, 2: 0, 11: 0, 12: 0}, checks.NO_COUNT, {"L3", "R7", "R10"}),
    ],
)
def test_a_fault_is_flagged(phantom, change, reason, names):
    findings = examine(phantom.ct, Segmentation(sitk.ChangeLabel(phantom.labels, change)))
    assert names <= doubted(findings, reason)
    assert any(warning.startswith("In doubt") for warning in findings.warnings)


def test_a_shortened_cartilage_is_flagged_against_its_opposite(phantom):
    values = sitk.GetArrayFromImage(phantom.labels)
    values[100:][values[100:] == 7] = 0
    assert doubted(examine(phantom.ct, Segmentation(like(values, phantom.ct))), checks.UNEQUAL_LENGTH) == {"L7", "R7"}


@pytest.mark.parametrize(
    ("whole_mm", "cut_off_mm", "names"), [(80, 120, {"L7", "R7"}), (110, 120, set()), (120, 80, set())]
)
def test_a_cut_off_length_is_a_lower_bound_for_its_opposite(whole_mm, cut_off_mm, names):
    findings = examine(*with_r7_cut_off(whole_mm, cut_off_mm))
    assert [findings.cartilages[name].status for name in ("L7", "R7")] == ["complete", "truncated"]
    assert doubted(findings, checks.UNEQUAL_LENGTH) & {"L7", "R7"} == names


def test_a_mirrored_file_is_warned_of(phantom):
    ct, labels = (like(sitk.GetArrayFromImage(image)[..., ::-1], image) for image in (phantom.ct, phantom.labels))
    findings = examine(ct, Segmentation(sitk.ChangeLabel(labels, SWAP_SIDES)))
    assert len(findings.warnings) == 1
    assert "heart and liver" in findings.warnings[0]


def test_the_models_doubts_last_until_review(phantom):
    doubts = {DOUBTS_TAG: f"{checks.UNSURE_NUMBER}; {checks.WRONG_SIDE}"}
    findings = examine(
        phantom.ct, Segmentation(phantom.labels, {"L6": doubts, "L7": doubts | {REVIEW_TAG: "completed"}})
    )
    assert findings.cartilages["L6"].doubts == (checks.UNSURE_NUMBER,)
    assert findings.cartilages["L7"].doubts == ()


def test_a_glimpse_is_a_doubt_until_the_cartilage_is_drawn(phantom):
    tags = {name: {DOUBTS_TAG: checks.GLIMPSED} for name in ("L10", "R10")}
    findings = examine(phantom.ct, Segmentation(sitk.ChangeLabel(phantom.labels, {10: 0}), tags))
    assert doubted(findings, checks.GLIMPSED) == {"L10"}


def test_a_glimpse_outside_the_scan_needs_a_persons_word(phantom):
    labels, tags = sitk.ChangeLabel(phantom.labels, {10: 0, 20: 0}), {"L10": {DOUBTS_TAG: checks.GLIMPSED}}
    findings = examine(phantom.ct[:, :, 55:], Segmentation(labels[:, :, 55:], tags))
    assert findings.cartilages["L10"].status == "outside_scan"
    assert findings.perhaps_missed == ["L10"]


def test_doubts_go_with_the_voxels_and_a_glimpse_goes_nowhere(phantom):
    doubts = {"L7": checks.UNSURE_EXTENT, "L8": checks.UNSURE_NUMBER, "L10": checks.GLIMPSED}
    tags = {name: {DOUBTS_TAG: doubt} for name, doubt in doubts.items()}
    annotation = annotation_of(Segmentation(sitk.ChangeLabel(phantom.labels, {10: 0}), tags))
    changed = corrections.shift(corrections.renumber(annotation, "L8", "L7"), "L", 1)
    assert {name: tags[DOUBTS_TAG] for name, tags in changed.tags.items() if DOUBTS_TAG in tags} == {
        "L8": f"{checks.UNSURE_NUMBER}; {checks.UNSURE_EXTENT}"
    }


def test_thick_slices_put_the_low_cartilages_in_doubt_until_review(phantom):
    ct = averaged(phantom.ct, 5.0)
    findings = examine(ct, Segmentation(labels_on_grid(phantom.labels, ct), {"L7": {REVIEW_TAG: "completed"}}))
    assert doubted(findings, checks.THICK_SLICES) == {f"{side}{n}" for side in "LR" for n in range(6, 11)} - {"L7"}


@pytest.mark.parametrize(
    ("plane", "slice_mm", "is_coarse"),
    [
        ("axial", 5, False),
        ("axial", 7.5, True),
        ("coronal", 3, False),
        ("coronal", 5, True),
        ("sagittal", 5, False),
        ("sagittal", 7.5, True),
    ],
)
def test_very_thick_slices_put_every_size_in_doubt_in_any_voxel_order(phantom, plane, slice_mm, is_coarse):
    ct = sitk.DICOMOrient(in_slices(Labelled(phantom.ct, phantom.labels, {}), plane, slice_mm).ct, "SLP")
    findings = examine(ct, Segmentation(labels_on_grid(phantom.labels, ct), {"L2": {REVIEW_TAG: "completed"}}))
    found = {cartilage.name for cartilage in findings.found}
    assert {"L2", "R2"} <= found
    assert doubted(findings, checks.COARSE_OUTLINE) == (found - {"L2"} if is_coarse else set())


def test_slices_that_serve_an_adult_are_too_thick_for_a_small_chest(phantom):
    def coarse_at(size):
        box = size * world_bounds(phantom.ct)
        ct, labels = (filling(sitk.GetArrayFromImage(image), box) for image in (phantom.ct, phantom.labels))
        ct = in_slices(Labelled(ct, labels, {}), "axial", 4.5).ct
        return doubted(examine(ct, Segmentation(labels_on_grid(labels, ct))), checks.COARSE_OUTLINE)

    assert not coarse_at(1.0)
    assert {"L2", "R7"} <= coarse_at(0.6)


def test_one_as_dark_as_muscle_is_in_doubt_until_review(phantom):
    hu = sitk.GetArrayFromImage(phantom.ct)
    hu[np.isin(sitk.GetArrayViewFromImage(phantom.labels), (6, 7))] = 50
    findings = examine(like(hu, phantom.ct), Segmentation(phantom.labels, {"L7": {REVIEW_TAG: "completed"}}))
    assert doubted(findings, checks.AS_DARK_AS_MUSCLE) == {"L6"}


def test_a_number_skipped_at_the_scans_edge_is_not_put_down_to_the_scan(phantom):
    junction = measure_cartilages(phantom.ct, phantom.labels)["L5"].centerline_mm[0]
    first = phantom.ct.TransformPhysicalPointToIndex(junction.tolist())[2]
    one_off = sitk.ChangeLabel(phantom.labels, {n: n + 1 for n in range(5, 10)} | {10: 0})
    findings = examine(phantom.ct[:, :, first:], Segmentation(one_off[:, :, first:]))
    assert findings.cartilages["L5"].status == "absent"
    assert "L6" in doubted(findings, checks.MISSING_ABOVE)
