from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from slenderseg.cartilage.anatomy import opposite
from slenderseg.cartilage.phantom import make_phantom
from slenderseg.harvest.meshes import meshes_of
from slenderseg.harvest.pieces import VERDICTS
from support.cages import Chest, cage

seeded = settings(max_examples=6, deadline=None, derandomize=True, phases=[Phase.generate])
chests, heights, shapes = st.integers(0, 2), st.floats(35, 70), st.floats(0.45, 0.65)
ears = st.sampled_from(["nagata", "brent", "firmin"])


@cache
def chest_of(seed, mirrored=False):
    """One curved chest, and flat ones with a gap and a bridge between the 6th and the 7th."""
    if mirrored:
        return chest_of(seed).mirrored()
    if seed == 0:
        phantom = make_phantom(seed)
        return Chest(phantom.ct, phantom.labels)
    random = np.random.default_rng(seed)
    eighth = {"tip": random.uniform(0.2, 0.8), "calcified": random.uniform(10, 25) + np.array([0, 4])}
    smaller = {"thickness": 6}
    return Chest(*cage((60, random.uniform(70, 95)), L6={"z": 47 + 2 * seed}, L7={"wave": 1}, L8=eighth, R6=smaller))


def plan_of(seed, technique, height, shape, mirrored=False):
    ear = "left" if (technique == "brent") == mirrored else "right"
    return chest_of(seed, mirrored).plan(technique, ear, height, height * shape)


@seeded
@given(chests, st.one_of(ears, st.just("rhinoplasty")), heights, shapes)
def test_pieces_lie_in_cartilage_clear_of_the_stumps_and_of_each_other(seed, technique, height, shape):
    plan = plan_of(seed, technique, height, shape)
    meshes, donors = meshes_of(plan), plan.site.donors
    assert len(meshes) > 1
    for one in (one for one in plan.pieces if one.name in meshes):
        voxels = np.concatenate([donors[stretch.cartilage].solid.points_mm for stretch in one.stretches])
        assert cKDTree(voxels).query(meshes[one.name].points_mm)[0].max() < 1.2 * max(plan.site.ct.GetSpacing())
    for cut in plan.cuts:
        donor = donors[cut.cartilage]
        assert 10 <= cut.along_mm <= donor.length_mm - 15 * (donor.ends_at == "sternum") + 1e-6
    for first, second in combinations({cut.stretch for cut in plan.cuts}, 2):
        assert first.cartilage != second.cartilage or min(first.to_mm, second.to_mm) <= max(
            first.from_mm, second.from_mm
        )
    for first, second in combinations([one.corners_mm for one in plan.pieces if one.corners_mm is not None], 2):
        axes = np.stack([first[1, 0, 0], first[0, 1, 0], first[0, 0, 1]]) - first[0, 0, 0]
        a, b = (corners.reshape(8, 3) @ axes.T for corners in (first, second))
        assert (np.minimum(a.max(axis=0), b.max(axis=0)) <= np.maximum(a.min(axis=0), b.min(axis=0)) + 1e-6).any()


@seeded
@given(chests, st.one_of(ears, st.just("rhinoplasty")), heights, shapes)
def test_a_mirrored_patient_gives_the_mirrored_plan(seed, technique, height, shape):
    plan, mirrored = (plan_of(seed, technique, height, shape, is_mirrored) for is_mirrored in (False, True))
    assert [(one.verdict, one.cause) for one in mirrored.pieces] == [(one.verdict, one.cause) for one in plan.pieces]
    assert [cut.cartilage for cut in mirrored.cuts] == [opposite(cut.cartilage) for cut in plan.cuts]
    for key in ("from_junction_mm", "from_midline_mm", "from_notch_mm"):
        assert [getattr(cut, key) for cut in mirrored.cuts] == pytest.approx(
            [getattr(c, key) for c in plan.cuts], abs=1
        )


@seeded
@given(chests, ears, heights, shapes, st.floats(0, 10), st.floats(0, 6))
def test_a_larger_ear_is_never_easier(seed, technique, height, shape, higher, wider):
    small = plan_of(seed, technique, height, shape)
    large = plan_of(seed, technique, height + higher, (height * shape + wider) / (height + higher))
    assert VERDICTS.index(large.verdict) >= VERDICTS.index(small.verdict)
    for before, after in zip(small.pieces[:2], large.pieces, strict=False):
        assert VERDICTS.index(after.verdict) >= VERDICTS.index(before.verdict)
