import json

import numpy as np
import pytest

from slenderseg import api
from slenderseg.cartilage import curves
from slenderseg.cartilage.tracing import line_from_picks, read_tracing, traced_lines
from slenderseg.cartilage.unfolding import fit_chest_wall, unfold
from slenderseg.errors import InputError
from slenderseg.io.markups import Curve, write_curves
from support.data import SPLITS, TRACINGS


@pytest.fixture(scope="module")
def wall(phantom):
    return fit_chest_wall(phantom.ct)


def test_the_unfolded_wall_shows_the_cartilages(phantom, wall):
    for name in ("L2", "R4", "L6", "R7", "L8"):
        across, z, outward = wall.from_world(phantom.lines_mm[name][20:-20:10])
        assert np.abs(outward).mean() < 3, name
        assert np.median(np.diag(unfold(phantom.ct, wall, across, z))) > 75, name


def test_picks_on_the_picture_become_a_line_inside_the_cartilage(phantom, wall):
    across, z, _ = wall.from_world(curves.evenly_spaced(phantom.lines_mm["R5"], 6))
    line = line_from_picks(phantom.ct, wall, "R5", np.stack([across, z + 1.5, np.full(6, 3)], axis=1))
    assert np.linalg.norm(line[:, None] - phantom.lines_mm["R5"], axis=-1).min(axis=1).mean() < 1.5


def test_labels_grow_from_lines(phantom, phantom_files, tmp_path):
    write_curves(
        tmp_path / "a.mrk.json", [Curve(name, curves.every(line, 8)) for name, line in phantom.lines_mm.items()]
    )
    api.grow(phantom_files[0], tmp_path / "a.mrk.json", tmp_path / "out")
    scores = api.evaluate("cartilage", tmp_path / "out", phantom_files[1]).scores
    assert len(scores) == 20
    assert min(score.dsc for score in scores) > 0.75


@pytest.mark.parametrize("case", SPLITS)
def test_each_tracing_has_its_sides_and_order(case):
    lines = traced_lines(read_tracing(TRACINGS / f"{case}.mrk.json"))
    for number in range(1, 8):
        assert lines[f"L{number}"][:, 0].mean() > lines[f"R{number}"][:, 0].mean()
        for side in "LR":
            assert lines[f"{side}{number}"][:, 2].mean() > lines[f"{side}{number + 1}"][:, 2].mean()


def test_a_tracing_in_ras_is_read_in_lps(tmp_path):
    points = [{"position": [-10, -20, 5]}, {"position": [-40, -20, 5]}]
    text = json.dumps({"markups": [{"coordinateSystem": "RAS", "controlPoints": points}]})
    (tmp_path / "l7.mrk.json").write_text(text, encoding="utf-8-sig")
    np.testing.assert_allclose(traced_lines(read_tracing(tmp_path / "l7.mrk.json"))["L7"][-1], (40, 20, 5))


@pytest.mark.parametrize(("name", "cause"), [("L11", "named 'L11'"), ("L7-L8", "bridge to L8")])
def test_a_wrong_name_is_refused(tmp_path, name, cause):
    line = np.array([[0, 0, 0], [30, 0, 0]])
    write_curves(tmp_path / "a.mrk.json", [Curve("L7", line), Curve(name, line)])
    with pytest.raises(InputError, match=cause):
        read_tracing(tmp_path / "a.mrk.json")
