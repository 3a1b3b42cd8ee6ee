import json

import pytest

from slenderseg.cartilage.tracing import read_tracing
from slenderseg.errors import InputError

POINTS = [{"position": [10, 20, 30], "description": "Reach = 1,2"}, {"position": [40, 20, 30]}]


def traced(tmp_path, *curves, encoding="utf-8"):
    text = json.dumps({"markups": [{"name": "L7", "controlPoints": POINTS} | curve for curve in curves]}, indent=1)
    (tmp_path / "a.mrk.json").write_text(text, encoding, newline="\r\n")
    return read_tracing(tmp_path / "a.mrk.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_names_as_people_type_them(tmp_path, encoding):
    names = " l6", "L 7", "l6 - l7", "L6\N{EN DASH}L7", "Ignore 2"
    strokes = traced(tmp_path, *({"name": name} for name in names), encoding=encoding)
    assert [stroke.owners for stroke in strokes] == [("L6",), ("L7",), ("L6", "L7"), ("L6", "L7"), ()]
    assert strokes[0].reach == 1.2


def test_ras_becomes_lps(tmp_path):
    (stroke,) = traced(tmp_path, {"coordinateSystem": "ras"})
    assert stroke.points_mm[0] == pytest.approx((-10, -20, 30))


@pytest.mark.parametrize("position", ["", [0, 0, 0]])
def test_a_point_that_was_never_placed_is_no_part_of_the_line(tmp_path, position):
    (stroke,) = traced(tmp_path, {"controlPoints": [*POINTS, {"position": position, "positionStatus": "undefined"}]})
    assert stroke.points_mm[-1] == pytest.approx((40, 20, 30))


@pytest.mark.parametrize(
    ("curve", "cause"),
    [
        ({"coordinateSystem": "IJK"}, "IJK, not LPS or RAS"),
        ({"controlPoints": [{"label": "a"}]}, "lacks 'position'"),
        ({"controlPoints": [[1, 2, 3]]}, "cannot be read as Slicer curves"),
        ({"controlPoints": []}, "Redraw or delete it"),
        ({"name": "7"}, "Name curves like L7"),
    ],
)
def test_an_unclear_tracing_is_refused(tmp_path, curve, cause):
    with pytest.raises(InputError, match=cause):
        traced(tmp_path, curve)
