import json

import pytest

from slenderseg.errors import InputError
from slenderseg.harvest.technique_files import SHIPPED, read_technique
from support.cages import Chest, cage, piece

NAGATA = SHIPPED["nagata"].read_text()


def saved(tmp_path, text, encoding="utf-8"):
    (tmp_path / "mine.json").write_bytes(text.encode(encoding))
    return tmp_path / "mine.json"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_copy_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = NAGATA.replace("\n", "\r\n").replace("rib_stump_mm", "Rib_Stump_MM").replace('"same"', '"Same "')
    copy, shipped = read_technique(saved(tmp_path, text, encoding)), read_technique("Nagata")
    assert (copy.rules, copy.rib_stump_mm) == (shipped.rules, 10)


def test_an_edit_changes_the_plan(tmp_path):
    document = json.loads(NAGATA)
    document["unconfirmed"] |= {"rib_stump_mm": 20, "helix_from": [9, 8]}
    helix = piece(Chest(*cage()).plan(saved(tmp_path, json.dumps(document)), helix=60), "helix")
    assert (helix.stretches[0].cartilage, helix.stretches[0].from_mm) == ("L8", 20)


def test_a_changed_figure_loses_our_source(tmp_path):
    technique = read_technique(saved(tmp_path, NAGATA.replace('"value": 10,', '"value": 8,')))
    assert technique.youngest_age_years == 8
    assert [figure.key for figure in technique.figures if figure.source] == ["smallest_chest_mm"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("187.5", "187,5", r"line \d+, column"),
        (NAGATA, "", "not JSON"),
        (NAGATA, "[]", "format_version"),
        ('"rib_stump_mm": 10', '"rib_stump_mm": -1', "rib_stump_mm is -1"),
        ('"rib_stump_mm": 10', '"rib_stump_mm": NaN', "rib_stump_mm is NaN"),
        ('"rib_stump_mm": 10', '"rib_stump_mm": "10 mm"', "without quotes or a unit"),
        ('"rib_stump_mm": 10', '"rib_stmp_mm": 10', "Is rib_stmp_mm a misspelling"),
        ('"rib_stump_mm": 10', '"rib_stump_mm": 10, "rib_stump_mm": 5', "given twice"),
        ("youngest_age_years", "youngest_age", "write youngest_age_years"),
        ('"same"', '"left"', '"same" or "opposite"'),
        ("[6, 7]", "[6, 8]", "two neighbours"),
        ("[8]", "[11]", "from 1 to 10"),
        ('{"value": 10, "source": "nagata-microtia.com"}', "10", "needs a value and a source"),
    ],
    ids=lambda text: text[:24],
)
def test_a_broken_file_names_its_fault(tmp_path, old, new, words):
    with pytest.raises(InputError, match=words) as raised:
        read_technique(saved(tmp_path, NAGATA.replace(old, new)))
    assert "mine.json" in str(raised.value)
