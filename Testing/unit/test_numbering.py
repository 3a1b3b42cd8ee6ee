from dataclasses import replace

import numpy as np
import pytest

from slenderseg.cartilage.numbering import Strand, numbered


def strand(side, place, said=None, sure=0.9, span=(120, 15)):
    """A level line at the height of that place, which the network takes for `said`, or else for its true number."""
    x = np.linspace(*span, 30) * (1 if side == "L" else -1)
    chances = np.zeros(10)
    chances[place - 1] = 1 - sure
    chances[(said or place) - 1] += sure
    return Strand(side, np.stack([x, 0 * x, 0 * x - 28 * place], axis=1), chances)


def numbers(strands):
    return [number for number, _ in numbered(strands, 1.0)]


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
