import numpy as np
import pytest
import torch

from slenderseg.cartilage.anatomy import LABELS
from slenderseg.cartilage.checks import UNSURE_EXTENT, UNSURE_NUMBER
from slenderseg.cartilage.review import CONFIDENCE_TAG, DOUBTS_TAG
from slenderseg.networks.confidence import Evidence, has_second_line, seen_in_each, shows_a_chest
from slenderseg.networks.looks import Look
from slenderseg.networks.tracking import Track
from slenderseg.networks.tubes import tube_along


def track_with(*stretches, name="L8", height_mm=0.0):
    """Each stretch is a number of stations, 1 mm apart, and the chance at them."""
    presence = torch.cat([torch.full((count,), float(chance)) for count, chance in stretches])
    chances = torch.zeros(2, len(presence), 32, 24)
    chances[0, :, 14:18, 10:14] = presence[:, None, None]
    line = np.array([(100, 0, height_mm), (101 - len(presence), 0, height_mm)])
    return Track(name, tube_along(line, "L", np.array([50, 500]), 1.0), 1.0, chances)


@pytest.mark.parametrize(
    ("before", "beyond", "undecided_mm"),
    [
        ([], [(30, 0)], 0),
        ([], [(30, 0.5)], 30),
        ([], [(30, 0.15)], 15.3),
        ([(20, 0.5)], [(8, 0.5)], 20),
        ([(20, 0.4), (2, 0)], [(2, 0), (20, 0.4)], 0),
    ],
    ids=["sharp", "even odds", "faint trail", "the worse end", "past a gap"],
)
def test_what_may_prolong_a_cartilage_is_undecided_and_adds_no_length(before, beyond, undecided_mm):
    track = track_with(*before, (30, 1), *beyond)
    assert (track.length_mm, track.undecided_mm) == pytest.approx((30, undecided_mm), abs=0.01)


def test_a_single_voxel_adds_no_length():
    track = track_with((30, 1), (30, 0))
    track.chances[0, 50, 3, 3] = 0.9
    assert track.length_mm == pytest.approx(30, abs=0.01)


@pytest.mark.parametrize(
    ("name", "height_mm", "length_mm", "is_second"),
    [("L4", 12, 25, True), ("L4", 0, 25, False), ("L4", 12, 8, False), ("L1", 12, 25, False)],
    ids=["a branch", "the same line", "a scrap", "a 1st"],
)
def test_a_branch_is_a_second_line(name, height_mm, length_mm, is_second):
    main = track_with((10, 0), (50, 1), (10, 0), name=name)
    other = track_with((10, 0), (length_mm, 1), (10, 0), name=name, height_mm=height_mm)
    assert has_second_line(main, [main, other]) == is_second


@pytest.mark.parametrize(
    ("evidence", "doubts", "confidence"),
    [
        (Evidence(0.98, 1.0, 0.92, 2, 1), "", "0.90"),
        (Evidence(0.98, 0.6, 0.92, 2, 1), UNSURE_NUMBER, "0.60"),
        (Evidence(0.98, 1.0, 0.65, 0, 0), UNSURE_EXTENT, "0.65"),
        (Evidence(0.98, 1.0, 0.92, 16, 1), UNSURE_EXTENT, "0.65"),
        (Evidence(0.98, 1.0, 0.92, 2, 15), UNSURE_EXTENT, "0.65"),
        (Evidence(0.98, 1.0, 0.92, 2, 1, has_second_line=True), UNSURE_EXTENT, "0.60"),
    ],
)
def test_each_kind_of_disagreement_lowers_confidence_and_names_its_doubt(evidence, doubts, confidence):
    assert evidence.tags() == {DOUBTS_TAG: doubts, CONFIDENCE_TAG: confidence}


def test_slight_signs_make_a_doubt_together_and_none_alone():
    signs = [(0.8, 0, 0), (1, 7, 0), (1, 0, 7), (0.8, 7, 7)]
    assert [Evidence(1, 1, *sign).tags()[DOUBTS_TAG] for sign in signs] == ["", "", "", UNSURE_EXTENT]


@pytest.mark.parametrize(("agreed", "found", "is_chest"), [(2, 4, True), (1, 2, False), (5, 16, False), (9, 16, True)])
def test_a_few_chance_agreements_do_not_make_a_chest(agreed, found, is_chest):
    evidence = {str(at): Evidence(0.9, 1.0, 0.9 if at < agreed else 0.3, 0, 0) for at in range(found)}
    assert shows_a_chest(evidence) == is_chest


def look_with(name, voxels):
    """Each voxel is 0.008 ml."""
    foreground, numbers = torch.zeros(10, 10, 10), torch.zeros(len(LABELS), 2, 2, 2)
    foreground[5, 5, :voxels], numbers[LABELS[name] - 1] = 0.9, 5
    return Look(torch.tensor([[0.0] * 3, [20.0] * 3]), foreground, [numbers], torch.empty(0))


@pytest.mark.parametrize(
    ("second", "seen"),
    [(("R9", 5), ["R9"]), (("R9", 3), []), (("R9", 0), []), (("R8", 5), [])],
    ids=["in both", "a speck", "in one", "under two numbers"],
)
def test_a_cartilage_is_seen_only_where_both_looks_have_it(second, seen):
    assert seen_in_each([look_with("R9", 8), look_with(*second)]) == seen
