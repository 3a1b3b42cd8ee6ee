from dataclasses import astuple

import pytest

from slenderseg.errors import InputError
from slenderseg.nerves.identities import identities_of
from slenderseg.nerves.listing import list_frames

CLEAN = "image,person,visit,eye,region\na/1.png,Zoë,2024,OD,central\nb/1.png,007,,left,\n"


def identified(tmp_path, names, table=None):
    for name in names:
        (tmp_path / "study" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "study" / name).touch()
    if table is not None:
        (tmp_path / "frames.csv").write_bytes(table)
    identities, warnings = identities_of(list_frames([tmp_path / "study"]), table and tmp_path / "frames.csv")
    return [astuple(identities[name]) for name in names], warnings


@pytest.mark.parametrize(
    "expected",
    [
        {"anna/2024/OD/1.png": ("anna", "2024", "OD"), "anna/os/1.png": ("anna", "", "OS")},
        {"shOD1.jpg": ("study", "", "OD"), "shOS1.jpg": ("study", "", "OS")},
        {"P1_OD_1.tif": ("P1", "", "OD"), "P2 os 1.tif": ("P2", "", "OS")},
        {"p7_OD/1.png": ("p7", "", "OD"), "p7_OS/1.png": ("p7", "", "OS")},
        {"GOOD/MOSAIC.png": ("GOOD", "", ""), "rose/food.png": ("rose", "", ""), "x/OD/OS1.png": ("x", "", "")},
    ],
)
def test_from_folders_and_names(tmp_path, expected):
    assert [identity[:3] for identity in identified(tmp_path, list(expected))[0]] == list(expected.values())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n").replace("/", "\\"),
        "Study 4\n\n" + CLEAN.replace(",", " \t").replace("image", "Image").replace(".png", "") + "\t\t\n",
    ],
    ids=["clean", "european", "titled"],
)
def test_a_table_as_it_is_really_saved(tmp_path, text):
    expected = [("Zoë", "2024", "OD", "central"), ("007", "", "OS", "")]
    assert identified(tmp_path, ["a/1.png", "b/1.png"], text.encode()) == (expected, [])


def test_a_no_break_space_makes_no_second_person(tmp_path):
    table = "image,person\na/1.png,Ann Lee\nb/1.png,Ann\N{NO-BREAK SPACE}Lee\n"
    assert {identity[0] for identity in identified(tmp_path, ["a/1.png", "b/1.png"], table.encode())[0]} == {"Ann Lee"}


def test_letter_case_splits_no_visit_or_region_and_merges_no_people(tmp_path):
    table = b"image,person,visit,region\na/1.png,ab,Week 1,central\nb/1.png,AB,week 1,CENTRAL\n"
    assert identified(tmp_path, ["a/1.png", "b/1.png"], table) == (
        [("ab", "Week 1", "", "central"), ("AB", "Week 1", "", "central")],
        ["The frames table has both ab and AB, who count as two people."],
    )


def test_a_separator_within_a_name_is_pointed_out(tmp_path):
    table = b'image,person\na/1.png,"Lee, Ann",\nb/1.png,Lee, Bob\n'
    (warning,) = identified(tmp_path, ["a/1.png", "b/1.png"], table)[1]
    assert warning.startswith("Line 3 of the frames table has more cells")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (CLEAN.encode("cp1252"), "Save it as CSV UTF-8"),
        (b"file,patient\n1.png,x\n", "no header"),
        (b"image,person\n1.png,x\n", "2 frames are named 1.png"),
        (b"image,person\n2.png,x\n", "names none"),
        pytest.param(b'image,person\na/1.png,"Ann\n' + b"b/1.png,Bob\n" * 12000, "its quotes", id="open quote"),
        (b"image,eye\na/1.png,both\n", "Line 2"),
        (b"image,eye\na/1.png,OD\na/1.png,OS\n", "again"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, table, words):
    with pytest.raises(InputError, match=words):
        identified(tmp_path, ["a/1.png", "b/1.png"], table)
