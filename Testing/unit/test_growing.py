import json

import numpy as np
import pytest
import SimpleITK as sitk

from slenderseg import api
from slenderseg.cartilage import curves
from slenderseg.cartilage.growing import grow_labels
from slenderseg.cartilage.measures import measure_cartilages
from slenderseg.cartilage.tracing import Stroke, line_from_picks, read_tracing, traced_lines
from slenderseg.cartilage.unfolding import fit_chest_wall, unfold
from slenderseg.errors import InputError
from slenderseg.io.markups import Curve, write_curves
from support.data import SPLITS, TRACINGS
from support.shapes import label_map, tube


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


@pytest.mark.parametrize("slice_mm", [1, 3, 5])
def test_a_tip_thinner_than_a_slice_grows_to_the_end_of_its_line(slice_mm):
    fine = label_map([(1, tube(100, 7, 6, tip=0.1))], turn=(0, 20, 0))
    ct = sitk.BinShrink(sitk.Cast(fine, sitk.sitkFloat32) * 70 + 30, (1, 1, slice_mm))
    line = np.linspace(-50, 50, 101)[:, None] * (np.cos(np.radians(20)), 0, np.sin(np.radians(20)))
    eighth = measure_cartilages(ct, grow_labels(ct, [Stroke(("R8",), line)], np.array([0, 150])))["R8"]
    assert eighth.status == "complete"
    assert eighth.length_mm == pytest.approx(100, abs=4)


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
