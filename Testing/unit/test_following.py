import numpy as np
import pytest
import torch

from slenderseg.cartilage import curves
from slenderseg.cartilage.ribs import next_rib_end
from slenderseg.cartilage.tracing import read_tracing, traced_lines
from slenderseg.io.geometry import filling, sample
from slenderseg.networks.guides import cage_of
from slenderseg.networks.looks import Look
from slenderseg.networks.tracking import Guide, Track, split_at_hairpins
from slenderseg.networks.tubes import cage_around, tube_along
from slenderseg.networks.voting import voted
from support.data import TRACINGS


def guide(name, *corners):
    return Guide(name, curves.every(np.array(corners, float), 1.0))


def test_a_line_up_one_cartilage_and_down_the_next_becomes_two_from_their_ribs():
    parts = split_at_hairpins(guide("L6", (100, 0, -70), (20, 0, 0), (90, 0, -35)), 1.0)
    assert [part.line_mm[0].round().tolist() for part in parts] == [[100, 0, -70], [90, 0, -35]]
    assert len(split_at_hairpins(guide("L7", (120, 0, -80), (90, 0, -90), (10, 0, 0)), 1.0)) == 1


def test_a_gentle_turn_over_a_broad_bridge_is_split_too():
    turn = [(60 - 25 * np.sin(angle), 0, 25 * np.cos(angle)) for angle in np.linspace(0, np.pi, 20)]
    parts = split_at_hairpins(guide("L6", (100, 0, 25), *turn, (100, 0, -25)), 1.0)
    assert sorted(part.line_mm[0, 2].round() for part in parts) == [-25, 25]


@pytest.mark.parametrize(("between", "lengths"), [(0.35, [59]), (0.05, [24, 24])])
def test_a_track_is_one_line_over_a_faint_stretch_and_two_over_a_gap(between, lengths):
    chances = torch.zeros(2, 60, 32, 24)
    chances[0, :, 15:17, 11:13] = 0.9
    chances[0, 25:35, 15:17, 11:13] = between
    tube = tube_along(np.array([(80.0, 0, 0), (21, 0, 0)]), "L", np.array([0, 100]), 1.0)
    assert [round(curves.length(line)) for line in Track("L8", tube, 1.0, chances).unbroken_lines_mm()] == lengths


def test_a_tip_between_slices_is_drawn_and_does_not_cut_the_cartilage_that_it_crosses():
    box = np.array([(0.0, -20, -20), (100, 20, 20)])
    foreground, numbers = torch.zeros(20, 20, 50), torch.zeros(20, 1, 1, 1)
    foreground[:, 7:13, 22:28], numbers[7] = 1, 9
    look = Look(torch.tensor(box).float(), foreground, [numbers], torch.empty(0))
    chances = torch.zeros(2, 60, 32, 24)
    chances[0, :, 15:17, 11:13], chances[1, 24:36] = 0.55, 1
    tip = Track("L9", tube_along(np.array([(80.0, 0, 0), (21, 0, 0)]), "L", np.array([50, 500]), 1.0), 1.0, chances)
    chances[0, 24:36] *= 0.4
    labels = voted([look], [tip], filling(np.zeros((8, 40, 100), np.uint8), box))
    assert sample(labels, np.array([(x, 0, 1) for x in (25, 40, 50, 60, 75)]), 0, 0).tolist() == [9, 9, 8, 9, 9]


@pytest.mark.parametrize(("above", "below"), [("L8", "L9"), ("R9", "R10")])
def test_a_low_ribs_end_is_found_from_the_one_above(phantom, above, below):
    end = next_rib_end(phantom.ct, phantom.lines_mm[above][0], above[0], 1.0)
    assert np.linalg.norm(end.point_mm - phantom.lines_mm[below][0]) < 6
    assert end.heading[1] < 0


def test_no_rib_is_found_below_the_last(phantom):
    assert next_rib_end(phantom.ct, phantom.lines_mm["L10"][0], "L", 1.0) is None


@pytest.mark.parametrize(("last_left", "last_right"), [(4, 4), (6, 6), (5, 10)])
def test_the_cage_keeps_its_size_and_middle_without_its_low_cartilages(last_left, last_right):
    last, sizes, shifts_mm = {"L": last_left, "R": last_right}, [], []
    for path in TRACINGS.glob("*.mrk.json"):
        lines = traced_lines(read_tracing(path))
        whole = cage_around(np.concatenate(list(lines.values())))
        part = cage_of([Guide(name, line) for name, line in lines.items() if int(name[1:]) <= last[name[0]]])
        sizes.append(part.voxel_mm / whole.voxel_mm)
        shifts_mm.append(part.axis_xy_mm[0] - whole.axis_xy_mm[0])
    assert np.median(np.abs(np.subtract(sizes, 1))) < 0.1
    assert np.median(np.abs(shifts_mm)) < 10
