import numpy as np
import pytest

from slenderseg.harvest.outline import unit_samples
from slenderseg.harvest.pieces import worst_of
from support.cages import NOTCH, Chest, cage, piece


@pytest.fixture(scope="module")
def chest():
    return Chest(*cage(R8={"length": 70}))


def test_each_technique_takes_its_own_side_and_cartilages(chest):
    taken = {
        technique: {one.name: [s.cartilage for s in one.stretches] for one in chest.plan(technique, "right").pieces}
        for technique in ("nagata", "brent", "firmin")
    }
    assert taken["brent"] == {"base": ["L6", "L7"], "helix": ["L8"]}
    assert [taken["nagata"][name] for name in ("base", "helix", "antihelix")] == [["R6", "R7"], ["R8"], ["R9"]]
    assert list(taken["firmin"])[3:] == ["tragus antitragus", "projection 1", "projection 2"]


def test_the_side_changes_only_when_asked(chest):
    plan = chest.plan(ear="right", helix=70)
    assert (plan.verdict, worst_of(plan.other_side)) == ("short", "fits")
    assert {cut.cartilage[0] for cut in plan.cuts} == {"R"}
    asked = chest.plan(ear="right", helix=70, donor_side="left")
    assert (asked.verdict, {cut.cartilage[0] for cut in asked.cuts}) == ("fits", {"L"})
    assert any("chosen by hand" in text for text in asked.cautions)


@pytest.mark.parametrize(("helix", "verdict"), [(79, "fits"), (81, "marginal"), (89, "marginal"), (91, "short")])
def test_the_helix_verdict_at_a_free_tip(chest, helix, verdict):
    plan = chest.plan("brent", "right", helix=helix)
    assert (plan.verdict, plan.feasible) == (verdict, verdict != "short")
    assert piece(plan, "helix").spare_mm == pytest.approx(100 - 10 - helix, abs=1)


@pytest.mark.parametrize(("helix", "verdict"), [(69, "fits"), (71, "marginal"), (76, "short")])
def test_an_8th_that_reaches_the_sternum_keeps_a_stump_and_is_not_free(helix, verdict):
    chest = Chest(*cage(L8={"inner": 12}))
    assert piece(chest.plan(helix=helix), "helix").verdict == verdict
    assert piece(chest.plan("brent", "right", helix=helix), "helix").sources == ("L9",)


def test_a_section_within_our_error_is_marginal():
    helix = piece(Chest(*cage(L8={"width": 3.5, "z": 10.5, "square": True})).plan(helix=60), "helix")
    assert (helix.verdict, helix.spare_mm) == ("marginal", pytest.approx(30, abs=2))


def test_cut_positions(chest):
    first, second = (cut for cut in chest.plan(helix=70).cuts if cut.stretch.name == "helix")
    for cut, x in ((first, 135), (second, 65)):
        assert cut.point_mm == pytest.approx((x, 0, 10), abs=1)
        distances = cut.from_junction_mm, cut.from_midline_mm, cut.from_notch_mm, cut.below_notch_mm
        assert distances == pytest.approx((145 - x, x, np.hypot(x, NOTCH[2] - 10), NOTCH[2] - 10), abs=1)


def widest_base(height, band):
    """On an endless band, by trying every turn and shift."""
    for width in np.arange(band + 12, band, -0.1):
        for turn in np.radians(np.arange(-30, 31)):
            across = np.sort(unit_samples(4181) * (width, height) @ (np.cos(turn), np.sin(turn)))
            if (np.searchsorted(across, across + band) - np.arange(len(across))).max() >= 0.9 * len(across):
                return width


def test_the_base_verdict_changes_where_the_outline_stops_fitting(chest):
    limit = widest_base(55, 28) + 3
    pieces = [piece(chest.plan("brent", "right", 58, limit + more), "base") for more in (-2, -0.3, 1)]
    assert [one.verdict for one in pieces] == ["fits", "marginal", "short"]
    assert (pieces[2].cause, pieces[2].spare_across_mm) == ("too_small", pytest.approx(-1, abs=0.75))
    assert pieces[1].layout.uncovered_pct <= 10 < pieces[2].layout.uncovered_pct


@pytest.mark.parametrize(
    ("changes", "name", "cause", "words"),
    [
        ({"L8": {"tip": 0.1}}, "helix", "too_thin", "tip is too thin"),
        ({"L8": {"length": 60}}, "helix", "too_short", "50 of the 70 mm"),
        ({"L8": {"calcified": (50, 56)}}, "helix", "calcified", "calcification"),
        ({"L8": None}, "helix", "absent", "L8 was not found"),
        ({"L6": {"z": 50}}, "base", "apart", "L6 and L7 lie apart, by 3 mm"),
        ({"L6": {"z": 55}, "bridge": (60, 68)}, "base", "apart", "apart beside their bridge"),
        ({"L7": {"calcified": (45, 90)}}, "base", "calcified", "Calcification"),
        ({"L6": {"thickness": 2.5}, "L7": {"thickness": 2.5}}, "base", "too_thin", "too thin"),
    ],
)
def test_a_short_piece_names_its_cause(changes, name, cause, words):
    plan = Chest(*cage(**changes)).plan(helix=70)
    short = piece(plan, name)
    assert (plan.verdict, short.verdict, short.cause) == ("short", "short", cause)
    assert words in short.reason
    assert [offer.split(":")[0] for offer in short.offers] == ["Splicing", "Another cartilage", "Waiting"]


def test_a_long_bridge_holds_the_base():
    base = piece(Chest(*cage(L6={"z": 55}, bridge=(45, 90))).plan(width=33), "base")
    assert base.verdict == "fits"


def test_a_piece_keeps_clear_of_calcification():
    helix = piece(Chest(*cage(L8={"calcified": (15, 30)})).plan(helix=55), "helix")
    assert helix.feasible
    assert helix.stretches[0].from_mm == pytest.approx(30, abs=2.5)


def test_a_stray_voxel_changes_no_verdict(chest):
    ct, labels = cage()
    labels[190, 25, 5], labels[60, 25, 110] = 8, 6
    strayed, clean = ([(p.verdict, round(p.spare_mm)) for p in c.plan().pieces] for c in (Chest(ct, labels), chest))
    assert strayed == clean


def test_one_side_alone_gives_no_distance_from_the_midline():
    plan = Chest(*cage(**dict.fromkeys(["R1", "R6", "R7", "R8", "R9"]))).plan()
    assert {cut.from_midline_mm for cut in plan.cuts} == {None}


def test_no_piece_crosses_a_gap():
    ct, labels = cage()
    labels[260:264, :, 20:40] = 0
    plan = Chest(ct, labels).plan(helix=70)
    assert piece(plan, "helix").verdict == "short"
    assert any(text.startswith("In pieces") and "L8" in text for text in plan.cautions)


def test_what_the_scan_cuts_off_cannot_be_told(chest):
    lower_edge = Chest(chest.ct[:, :, 42:], chest.labels[:, :, 42:]).plan()
    assert [one.verdict for one in lower_edge.pieces] == ["fits", "cannot_tell", "cannot_tell", "fits"]
    assert (lower_edge.verdict, lower_edge.feasible) == ("cannot_tell", False)

    narrow = Chest(chest.ct[:290], chest.labels[:290])
    planner = narrow.planner(helix=80)
    assert piece(planner.plan(), "helix").verdict == "cannot_tell"
    assert piece(planner.plan({("helix", "L8"): (12, 60)}), "helix").verdict == "cannot_tell"
    plan = narrow.plan(helix=50)
    assert piece(plan, "helix").verdict == "fits"
    assert [cut.from_junction_mm for cut in plan.cuts if cut.cartilage == "L8"] == [None, None]
    assert any(text.startswith("Truncated") and "L8" in text for text in plan.cautions)


def test_moving_cuts(chest):
    planner = chest.planner(helix=70)
    plan = planner.plan()
    number = next(cut.number for cut in plan.cuts if (cut.stretch.name, cut.end) == ("helix", "medial"))
    shorter = planner.with_cut_at(plan, number, np.array([75.0, -30, 14]))
    assert (shorter.verdict, piece(shorter, "helix").spare_mm) == ("short", pytest.approx(-10, abs=1))
    longer = planner.with_cut_at(shorter, number, np.array([55.0, 0, 10]))
    assert (longer.verdict, piece(longer, "helix").stretches[0].length_mm) == ("fits", pytest.approx(80, abs=1))
    assert planner.with_cut_at(plan, number - 1, np.array([200.0, 0, 10])).cuts[number - 2].from_junction_mm == 10

    assert planner.with_cut_at(plan, 1, plan.cuts[0].point_mm).verdict == "fits"
    squeezed = planner.with_cut_at(plan, 2, plan.cuts[0].point_mm - (10, 0, 0))
    assert (piece(squeezed, "base").verdict, piece(squeezed, "base").cause) == ("short", "cuts")
