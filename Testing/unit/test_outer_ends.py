import numpy as np
import pytest
import SimpleITK as sitk

from slenderseg.cartilage import checks
from slenderseg.cartilage.anatomy import LABELS
from slenderseg.cartilage.findings import examine
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.measures import measure_cartilages
from slenderseg.cartilage.outer_ends import ending_inwards, neighbours_at_outer_ends
from slenderseg.cartilage.review import REVIEW_TAG, REVIEWED
from slenderseg.cartilage.solid import solids_of
from slenderseg.io.geometry import like

REASONS = (checks.ENDS_IN_NEIGHBOUR, checks.MAY_HOLD_A_NEIGHBOUR, checks.MIXED_ABOVE)
INWARDS = (checks.ENDS_INWARDS, checks.SHORT_ABOVE)


def with_outer_part_given(phantom, name, to, reach_mm=18):
    junction = measure_cartilages(phantom.ct, phantom.labels)[name].centerline_mm[0]
    values, solid = sitk.GetArrayFromImage(phantom.labels), solids_of(phantom.labels)[name]
    outer = np.linalg.norm(solid.points_mm - junction, axis=1) < reach_mm
    values[tuple((solid.voxels[outer] + solid.start).T)] = LABELS[to] if to else 0
    return like(values, phantom.labels)


def doubted(ct, labels, reviewed=(), reasons=REASONS):
    found = examine(ct, Segmentation(labels, {name: {REVIEW_TAG: REVIEWED} for name in reviewed})).cartilages
    return [{name for name, one in found.items() if reason in one.doubts} for reason in reasons]


def met_in(ct, labels):
    return neighbours_at_outer_ends(labels, measure_cartilages(ct, labels))


@pytest.mark.parametrize(
    ("name", "to", "below"), [("L7", "L8", {"L9", "L10"}), ("R7", "R6", {"R8", "R9", "R10"}), ("R9", "R10", set())]
)
def test_an_outer_part_given_to_a_neighbour_puts_both_and_those_below_in_doubt(phantom, name, to, below):
    assert doubted(phantom.ct, with_outer_part_given(phantom, name, to)) == [{name}, {to}, below]


def test_it_is_found_in_a_small_chest(phantom):
    ct, labels = sitk.Image(phantom.ct), with_outer_part_given(phantom, "L7", "L8")
    for image in (ct, labels):
        image.SetSpacing(0.5 * np.array(image.GetSpacing()))
    assert met_in(ct, labels) == {"L7": "L8"}


def test_bridges_tips_and_a_stump_meet_nothing(phantom):
    assert met_in(phantom.ct, with_outer_part_given(phantom, "L7", to=None)) == {}


def test_one_that_the_scan_cuts_off_need_not_get_to_its_rib(phantom):
    labels = with_outer_part_given(phantom, "L7", "L8")
    inner_end = measure_cartilages(phantom.ct, labels)["L7"].centerline_mm[-1]
    last = phantom.ct.TransformPhysicalPointToIndex(inner_end.tolist())[2] - 3
    assert met_in(phantom.ct[:, :, :last], labels[:, :, :last]) == {}


def test_a_review_settles_it(phantom):
    labels = with_outer_part_given(phantom, "L7", "L8")
    assert doubted(phantom.ct, labels, reviewed=["L8", "L9"]) == [{"L7"}, set(), {"L10"}]
    assert doubted(phantom.ct, labels, reviewed=["L7"]) == [set(), set(), set()]


@pytest.mark.parametrize(("name", "below"), [("L9", {"L10"}), ("R8", {"R9", "R10"})])
def test_one_that_stops_far_short_of_its_rib_is_in_doubt_though_it_meets_nothing(phantom, name, below):
    labels = with_outer_part_given(phantom, name, to=None, reach_mm=45)
    assert doubted(phantom.ct, labels, reasons=(*INWARDS, checks.ENDS_IN_NEIGHBOUR)) == [{name}, below, set()]
    assert doubted(phantom.ct, labels, reviewed=[name], reasons=INWARDS) == [set(), set()]


def test_an_inward_end_is_found_in_a_small_chest(phantom):
    ct, labels = sitk.Image(phantom.ct), with_outer_part_given(phantom, "L7", to=None, reach_mm=45)
    for image in (ct, labels):
        image.SetSpacing(0.5 * np.array(image.GetSpacing()))
    assert ending_inwards(measure_cartilages(ct, labels)) == ["L7"]


def test_no_end_lies_inwards_in_a_whole_cage_or_where_the_scan_cuts_it_off(phantom):
    whole = measure_cartilages(phantom.ct, phantom.labels)
    assert ending_inwards(whole) == []
    first = phantom.ct.TransformPhysicalPointToIndex(whole["L6"].centerline_mm[0].tolist())[2]
    cut = measure_cartilages(phantom.ct[:, :, first:], phantom.labels[:, :, first:])
    assert ending_inwards(cut) == []
