import pytest

from slenderseg.cartilage.checks import THICK_SLICES, UNSURE_EXTENT
from slenderseg.cartilage.measures import Cartilage
from support.accuracy import Accuracy, Outcome
from support.accuracy_tables import PLAIN, print_tables


def outcome(name, length_mm, confidence=0.9, doubts=()):
    found = Cartilage(name, "complete", length_mm, 10, 7, doubts=doubts, confidence=confidence)
    return Outcome(found, Cartilage(name, "complete", 100, 10, 7), is_numbered_right=True)


@pytest.fixture
def rows(capsys):
    outcomes = [
        outcome("L6", 100),
        outcome("L7", 95, 0.62, (UNSURE_EXTENT,)),
        outcome("L8", 80, 0.55, (UNSURE_EXTENT,)),
        outcome("R7", 85, 0.68, (UNSURE_EXTENT, THICK_SLICES)),
        outcome("R8", 112),
        Outcome(Cartilage("R9", "outside_scan"), Cartilage("R9", "truncated", 14), is_numbered_right=False),
    ]
    by_name = {one.found.name: one for one in outcomes}
    print_tables({PLAIN: {"case": Accuracy(by_name, [], 0.9, 0.9, [True, True], 1, 10, [])}})
    tables = capsys.readouterr().out.strip().split("\n\n")
    return {table.split(" |")[0].removeprefix("| "): table.splitlines()[2:] for table in tables}


def test_a_laxer_bar_lets_off_only_those_with_no_other_doubt(rows):
    assert rows["Bar for extent"] == [
        "| As shipped | 2 of 4 (50.0%) | 1 of 2 (50.0%) |",
        "| 0.65 | 2 of 4 (50.0%) | 1 of 2 (50.0%) |",
        "| 0.6 | 2 of 4 (50.0%) | 0 of 2 (0.0%) |",
        "| 0.5 | 1 of 4 (25.0%) | 0 of 2 (0.0%) |",
    ]


def test_each_fault_with_no_doubt_is_listed(rows):
    assert rows["Wrong, with no doubt"] == [
        "| case | as scanned | R8 | complete | yes | 112 | 100 |",
        "| case | as scanned | R9 | outside scan | no |  | 14 |",
    ]
