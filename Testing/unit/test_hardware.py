import numpy as np
import pytest
import SimpleITK as sitk

from slenderseg.cartilage import checks
from slenderseg.cartilage.anatomy import LABELS
from slenderseg.cartilage.findings import examine
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.review import REVIEW_TAG
from slenderseg.io.geometry import like
from support.cages import Chest, cage


def with_l8_holding(profile_hu):
    """One value for each millimetre, from its tip outwards."""
    ct, labels = cage()
    hu, inside = sitk.GetArrayFromImage(ct), sitk.GetArrayFromImage(labels) == LABELS["L8"]
    columns = np.flatnonzero(inside.any(axis=(0, 1)))
    for column, value in zip(columns[5:], profile_hu, strict=False):
        hu[..., column][inside[..., column]] = value
    return like(hu, ct), labels


def hardware_doubts(ct, segmentation):
    cartilages, reasons = examine(ct, segmentation).cartilages, (checks.HOLDS_METAL, checks.LIKE_A_TUBE)
    return [(name, doubt) for name, cartilage in cartilages.items() for doubt in cartilage.doubts if doubt in reasons]


@pytest.mark.parametrize(
    ("profile_hu", "doubts"),
    [
        pytest.param([900] * 25, [("L8", checks.LIKE_A_TUBE)], id="tube"),
        pytest.param([900] * 15, [], id="short nodule"),
        pytest.param(([900] * 6 + [600] * 6) * 5, [], id="patchy calcium"),
        pytest.param([280] * 25, [("L8", checks.LIKE_A_TUBE)], id="faint tube"),
        pytest.param([180] * 60, [], id="bright cartilage"),
        pytest.param([3000] * 2, [("L8", checks.HOLDS_METAL)], id="metal"),
        pytest.param([2000] * 2, [], id="dense bone"),
    ],
)
def test_hardware_is_told_from_calcium(profile_hu, doubts):
    ct, labels = with_l8_holding(profile_hu)
    assert hardware_doubts(ct, Segmentation(labels)) == doubts


def test_metal_that_is_erased_from_the_segment_is_no_doubt():
    ct, labels = with_l8_holding([3000] * 2)
    assert hardware_doubts(ct, Segmentation(sitk.Mask(labels, ct < 3000))) == []


def test_hardware_is_a_doubt_until_review():
    ct, labels = with_l8_holding([3000] * 25)
    assert len(hardware_doubts(ct, Segmentation(labels))) == 2
    assert hardware_doubts(ct, Segmentation(labels, {"L8": {REVIEW_TAG: "completed"}})) == []


def test_a_plan_warns_of_a_tube_in_its_donor():
    plan = Chest(*with_l8_holding([900] * 25)).plan()
    assert f"Doubtful, since {checks.LIKE_A_TUBE}: L8." in plan.cautions
