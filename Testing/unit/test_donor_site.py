import numpy as np
import pytest
import SimpleITK as sitk

from slenderseg.harvest.chest import girth_at_xiphoid
from slenderseg.io.geometry import like
from support.cages import NOTCH, SKIN_Y, Chest, cage
from support.shapes import label_map, tube


@pytest.fixture(scope="module")
def chest():
    return Chest(*cage(bridge=(60, 80), L6={"z": 54}, L8={"tip": 0.5, "calcified": (20, 45)}, R7=None))


def test_profiles(chest):
    donor = chest.planner().site.donors["L8"]
    along, inner = donor.along_mm, (donor.along_mm > 5) & (donor.along_mm < 95)
    assert donor.length_mm == pytest.approx(100, abs=1)
    assert donor.widths_mm[inner] == pytest.approx(10 - along[inner] / 20, abs=1)
    assert donor.thicknesses_mm[inner] == pytest.approx(8 - along[inner] / 25, abs=1)
    assert donor.depths_mm[inner] == pytest.approx(-SKIN_Y - (4 - along[inner] / 50), abs=1)
    assert along[donor.calcified_pct > 50][[0, -1]] == pytest.approx((20, 45), abs=1)
    # The integral of the tapering section from 20 to 45 mm, over that of the whole.
    assert donor.calcified_share_pct == pytest.approx(100 * (0.9**3 - 0.775**3) / (1 - 0.5**3), abs=1.5)
    assert (donor.calcification_grade, chest.planner().site.donors["L9"].calcification_grade) == (2, 0)


def test_which_end_at_the_sternum(chest):
    donors = chest.planner().site.donors
    assert [donors[name].ends_at for name in ("L6", "L7", "L8", "R8")] == ["sternum", "sternum", "tip", "tip"]


def test_the_longest_straight_stretch_of_an_arc():
    labels = label_map([(7, tube(110, 14, 8, radius=60))])
    donor = Chest(sitk.Cast(labels > 0, sitk.sitkInt16) * 100, labels).planner().site.donors["L7"]
    start, end = donor.longest_straight_mm(1.5)
    assert 60 * (1 - np.cos((end - start) / 2 / 60)) == pytest.approx(1.5, abs=0.5)


def test_the_synchondrosis(chest):
    site = chest.planner().site
    size = site.synchondrosis("L")
    assert (size.width_mm, size.height_mm) == pytest.approx((20, 35), abs=1.001)
    assert site.synchondrosis("R") is None


def test_landmarks(chest):
    site = chest.planner().site
    assert site.notch_mm == pytest.approx(NOTCH, abs=1)
    assert site.midline.distance(np.array([30, 0, 0])) == pytest.approx(30, abs=0.5)
    assert Chest(chest.ct[:, :, :116], chest.labels[:, :, :116]).planner().site.notch_mm is None


def test_the_tape_goes_round_the_trunk_alone(chest):
    y, x = np.ix_(np.arange(-99.5, 130), np.arange(-189.5, 190))
    trunk, table, arm = np.hypot(x / 120, y / 90) < 1, np.abs(y - 93) < 3 + 0 * x, np.hypot(x - 152, y) < 31
    ct = sitk.GetImageFromArray(np.tile(np.where(trunk | table | arm, 40, -1000).astype(np.int16), (90, 1, 1)))
    ct.SetOrigin((-189.5, -99.5, 0))
    angles = np.linspace(0, 2 * np.pi, 10_000)
    true_mm = np.hypot(np.diff(120 * np.cos(angles)), np.diff(90 * np.sin(angles))).sum()
    whole, cut = (girth_at_xiphoid(image, chest.findings.cartilages) for image in (ct, ct[:, :170]))
    assert whole.circumference_mm == pytest.approx(true_mm, rel=0.01)
    assert (whole.is_lower_bound, cut.is_lower_bound) == (False, True)


def test_the_techniques_criteria_are_checked(chest):
    hu = sitk.GetArrayFromImage(chest.ct)
    hu[..., :120] = -1000
    narrow = Chest(like(hu, chest.ct), chest.labels)
    for patient, age, expected in ((chest, 10, 0), (chest, 7, 1), (narrow, 7, 2)):
        assert sum("Nagata asks for" in text for text in patient.plan(age_years=age).cautions) == expected
