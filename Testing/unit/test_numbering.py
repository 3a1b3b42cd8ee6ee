from dataclasses import replace

import numpy as np
import pytest

from slenderseg.cartilage.numbering import Strand, numbered
from slenderseg.cartilage.tracing import read_tracing, traced_lines
from support.data import TRACINGS


def strand(side, place, said=None, sure=0.9, span=(120, 15)):
    """A level line at the height of that place, which the network takes for `said`, or else for its true number."""
    x = np.linspace(*span, 30) * (1 if side == "L" else -1)
    chances = np.zeros(10)
    chances[place - 1] = 1 - sure
    chances[(said or place) - 1] += sure
    return Strand(side, np.stack([x, 0 * x, 0 * x - 28 * place], axis=1), chances)


def numbers(strands, scale=1.0):
    return [number for number, _ in numbered(strands, scale)]


def test_a_gap_shifts_no_neighbour():
    places = [1, 2, 3, 4, 5, 8, 9]
    assert numbers([strand("L", place) for place in places]) == places


def test_a_number_given_twice_is_put_right_and_is_less_sure():
    cage = [strand("L", place, said=4 if place == 5 else None, sure=0.8) for place in range(1, 8)]
    found = numbered(cage, 1.0)
    assert [number for number, _ in found] == [1, 2, 3, 4, 5, 6, 7]
    assert numbered([strand("L", 5, said=4, sure=0.55)], 1.0)[0] == (4, pytest.approx(0.55, abs=0.01))


def test_a_run_in_the_middle_that_is_one_off_is_put_right():
    cage = [strand("L", place, said=place + 1 if place in (3, 4) else None, sure=1.0) for place in range(1, 11)]
    assert numbers(cage) == list(range(1, 11))


def test_the_other_side_settles_a_close_call():
    left = [strand("L", place, said=place + 1, sure=0.55) for place in range(4, 8)]
    right = [strand("R", place) for place in range(4, 8)]
    assert (numbers(left), numbers(left + right)) == ([5, 6, 7, 8], [4, 5, 6, 7] * 2)


def test_two_stumps_keep_one_number():
    stumps = [strand("R", 6, span=(120, 95)), strand("R", 6, span=(40, 15))]
    assert numbers([strand("R", 5), *stumps, strand("R", 7)]) == [5, 6, 6, 7]


def test_a_false_scrap_between_two_shifts_no_number():
    whole = [strand("L", number, sure=1.0) for number in range(1, 10)]
    scrap = replace(whole[7], line_mm=whole[7].line_mm[:10] + (0, 0, 14))
    assert numbers([*whole, replace(scrap, bulk=0.02)])[:9] == list(range(1, 10))
    assert numbers([*whole, scrap])[:9] != list(range(1, 10))


@pytest.mark.parametrize(("place", "apart_mm"), [(1, 15), (4, 12)], ids=["a broad 1st", "a fork"])
def test_two_lines_in_one_cartilage_share_its_number(place, apart_mm):
    cage = [strand("L", number, sure=1.0) for number in range(1, place + 2)]
    second = replace(cage[place - 1], line_mm=cage[place - 1].line_mm - (0, 0, apart_mm))
    assert numbers([*cage, second]) == [*range(1, place + 2), place]


HEIGHTS_MM = -np.cumsum([0, 38, 39, 34, 29, 21, 20, 19, 18])


def spaced(side, place, said=None, size=1.0, span=(120, 15)):
    """As `strand`, but as near the sternum: spaces narrow downwards, and no rib shows. The network is very sure."""
    one = replace(strand(side, place, said, 0.97, span), is_cut=True)
    return replace(one, line_mm=size * np.column_stack([one.line_mm[:, :2], np.full(30, HEIGHTS_MM[place - 1])]))


@pytest.mark.parametrize("size", [0.6, 1.0, 1.4], ids=["child", "adult", "scale understated"])
def test_no_number_is_skipped_where_no_cartilage_would_fit(size):
    left = [spaced("L", place, place + (3 <= place <= 5), size) for place in (1, 2, 3, 4, 5, 8)]
    right = [spaced("R", place, size=size) for place in range(1, 9)]
    # Out of step at the sternum, so that only the spaces can tell.
    left[2:] = [replace(one, line_mm=one.line_mm - (0, 0, 7 * size)) for one in left[2:]]
    assert numbers(left + right, min(size, 1)) == [1, 2, 3, 4, 5, 8, *range(1, 9)]


@pytest.mark.parametrize("gone", range(2, 8))
@pytest.mark.parametrize("sides", ["L", "LR"])
def test_a_number_is_skipped_where_one_was_taken(gone, sides):
    kept = [(side, place) for side in "LR" for place in range(1, 10) if place != gone or side not in sides]
    assert numbers([spaced(*one) for one in kept]) == [place for _, place in kept]


def test_a_stump_that_has_climbed_close_to_the_next_but_one_keeps_its_number():
    cage = [spaced(side, place) for side in "LR" for place in range(1, 5)]
    stump = replace(spaced("L", 6, span=(45, 15)), is_cut=False)
    assert numbers([*cage, replace(stump, line_mm=stump.line_mm + (0, 0, 22))])[-1] == 6


def traced(gone="", mistaken=None, size=1.0, case="lctsc_c00"):
    """A real cage's strands by name. The network is 90% for the `mistaken` numbers, and sure of the rest."""
    strands = {}
    for name, line in traced_lines(read_tracing(TRACINGS / f"{case}.mrk.json")).items():
        if name not in gone.split():
            chances = strand(name[0], int(name[1:]), (mistaken or {}).get(name)).chances
            strands[name] = Strand(name[0], size * line, chances)
    return strands


def misnumbered(strands, scale=1.0):
    found = numbers(list(strands.values()), scale)
    return [name for name, number in zip(strands, found, strict=True) if number != int(name[1:])]


@pytest.mark.parametrize("size", [0.6, 1.0], ids=["child", "adult"])
@pytest.mark.parametrize(
    ("gone", "mistaken"),
    [
        ("L7", {"L8": 7, "L9": 8, "L10": 9}),
        ("R7", {"R8": 7, "R9": 8, "R10": 9}),
        ("R6 R7", {"R8": 7, "R9": 8, "R10": 9}),
    ],
)
def test_the_gap_between_ribs_keeps_the_number_of_a_harvested_one(gone, mistaken, size):
    strands = traced(gone, mistaken, size)
    assert misnumbered(strands, size) == []
    assert misnumbered({name: replace(one, is_cut=True) for name, one in strands.items()}, size) != []


@pytest.mark.parametrize("name", ["L4", "L6", "L7"])
@pytest.mark.parametrize("kept", [0.3, 0.5, 0.7])
def test_a_stump_at_the_sternum_is_not_counted_as_a_rib(name, kept):
    strands = traced()
    line = strands[name].line_mm
    strands[name] = replace(strands[name], line_mm=line[-int(kept * len(line)) :])
    assert misnumbered(strands) == []


def test_a_miscount_lower_down_does_not_take_the_1st_and_2nd_with_it():
    left = [strand("L", place, said=place + (place > 2), sure=0.95) for place in range(1, 7)]
    assert numbers(left)[:2] == [1, 2]


@pytest.mark.parametrize(("gone", "mistaken"), [("", {"L6": 7, "L7": 8}), ("L6", {})], ids=["miscounted", "harvested"])
def test_the_space_above_one_that_the_scan_cuts_off_says_whether_one_is_missing(gone, mistaken):
    whole, strands = traced(gone, mistaken), {}
    for name, one in whole.items():
        line = one.line_mm[one.line_mm[:, 2] > whole["L5"].line_mm[0, 2] - 5]
        if name[0] == "L" and len(line) > 10:
            strands[name] = replace(one, line_mm=line, is_cut=len(line) < len(one.line_mm))
    assert "L7" in strands
    assert misnumbered(strands) == []


def test_every_traced_cage_keeps_its_numbers():
    cases = [path.name.removesuffix(".mrk.json") for path in TRACINGS.glob("*.mrk.json")]
    assert len(cases) > 20
    assert [(case, name) for case in cases for name in misnumbered(traced(case=case))] == []
