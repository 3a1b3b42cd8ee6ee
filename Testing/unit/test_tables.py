import csv
import io

from slenderseg.io.tables import write_table


def test_a_name_like_a_formula_stays_text_and_a_negative_number_a_number():
    file = io.StringIO()
    write_table(file, "abcdef", [("=SUM(1,2)", "+1", "-x", "@a", "a=b", -1.5)])
    assert list(csv.reader(file.getvalue().splitlines()))[1] == ["'=SUM(1,2)", "'+1", "'-x", "'@a", "a=b", "-1.5"]
