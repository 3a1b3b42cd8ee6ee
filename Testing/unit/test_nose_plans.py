import numpy as np
import pytest

from support.cages import Chest, cage

ALONE = dict.fromkeys(("L6", "R6", "L8", "R8", "L9", "R9"))
THICK = {"square": False, "width": 16, "thickness": 12}


def nose(changes, **more):
    return Chest(*cage(**ALONE | changes)).plan("rhinoplasty", **more)


@pytest.mark.parametrize("good", ["L7", "R7"])
@pytest.mark.parametrize("fault", [{"wave": 3}, {"calcified": (0, 120)}], ids=["curved", "calcified"])
def test_straight_and_clear_ranks_first_even_if_smaller(good, fault):
    bad = {"L7": "R7", "R7": "L7"}[good]
    plan = nose({good: THICK, bad: THICK | {"width": 22, "thickness": 16} | fault})
    assert [candidate.stretch.cartilage for candidate in plan.ranking] == [good, bad]
    assert (plan.verdict, len(plan.pieces), [cut.cartilage for cut in plan.cuts]) == ("fits", 4, [good, good])


def test_the_stretch_avoids_a_calcified_part():
    plan = nose({"L7": THICK | {"calcified": (0, 50)}, "R7": None})
    assert plan.cuts[0].from_junction_mm >= 49
    assert plan.cuts[1].from_junction_mm <= 120 - 15 + 1


@pytest.mark.parametrize(("graft", "verdict"), [("40x9x4", "fits"), ("40x9x5.5", "marginal"), ("40x9x7", "short")])
def test_a_graft_needs_a_core_1_mm_under_the_surface(graft, verdict):
    plan = nose({}, graft_sizes=[graft], donor_side="right")
    assert (plan.verdict, plan.side) == (verdict, "R")
    if plan.feasible:
        assert plan.ranking[0].core_mm == pytest.approx((12, 6), abs=1)
        corners = plan.pieces[0].corners_mm.reshape(-1, 3)
        assert np.ptp(corners, axis=0) == pytest.approx(np.array(graft.split("x"), float)[[0, 2, 1]], abs=0.5)
        assert np.abs(corners[:, 1]).max() < 3.3


def test_a_graft_that_is_too_long_is_short_by_the_difference():
    plan = nose({}, graft_sizes=[(110, 5, 3)])
    assert (plan.verdict, plan.spare_mm) == ("short", pytest.approx(120 - 25 - 110, abs=1))


def test_only_calcified_cartilage_is_no_answer():
    plan = nose({name: THICK | {"calcified": (0, 120)} for name in ("L7", "R7")})
    assert (plan.feasible, plan.pieces[0].cause) == (False, "calcified")


def test_grafts_that_one_stretch_cannot_hold_come_from_a_second_on_the_same_side():
    plan = nose({}, graft_sizes=["35x10x4", "35x10x4"])
    first, second = sorted((one.stretches[0] for one in plan.pieces), key=lambda stretch: stretch.from_mm)
    assert plan.feasible
    assert first.cartilage == second.cartilage
    assert first.to_mm <= second.from_mm


def test_moving_a_cut_changes_the_verdict():
    planner = Chest(*cage(**ALONE)).planner("rhinoplasty", graft_sizes=["40x8x3"])
    plan = planner.plan()
    inwards = (plan.cuts[1].point_mm - plan.cuts[0].point_mm) / 40
    shorter = planner.with_cut_at(plan, 2, plan.cuts[1].point_mm - 8 * inwards)
    assert (shorter.verdict, shorter.spare_mm) == ("short", pytest.approx(-8, abs=0.5))
    assert planner.with_cut_at(shorter, 2, plan.cuts[1].point_mm + 3 * inwards).feasible
