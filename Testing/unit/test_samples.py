from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from slenderseg.cartilage import curves
from slenderseg.io.geometry import like
from slenderseg.networks.model_file import load_model
from slenderseg.networks.sampling import features_at, grid_points
from slenderseg.networks.views import from_unit, with_margin
from slenderseg.training import anomalies, appearance, implants, tube_samples
from slenderseg.training.anatomies import anatomy_of
from slenderseg.training.edits import Implant, Voxels, apply_edits
from slenderseg.training.false_guides import along_a_tube, along_the_rib, with_wrong_ends
from slenderseg.training.packing import finer, pack_case
from slenderseg.training.packs import voxels_at
from slenderseg.training.samples import segmenter_sample, variant_of


@pytest.fixture(scope="module")
def network():
    return load_model().network


@pytest.fixture(scope="module")
def pack(phantom, network):
    """The phantom with R5 calcified."""
    hu = np.where(sitk.GetArrayViewFromImage(phantom.labels) == 15, 600, sitk.GetArrayViewFromImage(phantom.ct))
    return pack_case(like(hu, phantom.ct), phantom.labels, network.preprocessing)


def test_labels_lines_and_sides_follow_every_variant(pack, network):
    variants = [variant_of(pack, np.random.default_rng(seed)) for seed in range(12)]
    variants = [variant for variant in variants if variant.anatomy.whole[[5, 6, 15, 16]].all()]
    assert {variant.warp.is_mirrored for variant in variants} == {True, False}
    for variant in variants:
        sample = segmenter_sample(variant, network, with_margin(variant.box_mm, 0.07))
        labels = sample["labels"] * (sample["share"][0] > 0.5)
        assert (labels == 6).nonzero()[:, 2].float().mean() > (labels == 16).nonzero()[:, 2].float().mean()
        for label in (6, 7, 16, 17):
            line = sample["lines"][label - 1, 1 : sample["line_counts"][label - 1] - 1]
            assert features_at((labels == label)[None, None], line[None]).mean() > 0.85


def test_variants_reach_a_childs_size_and_cut_off_either_end(pack):
    variants = [variant_of(pack, np.random.default_rng(seed)) for seed in range(200)]
    sizes = [abs(float(torch.linalg.det(variant.warp.matrix))) ** (-1 / 3) for variant in variants]
    assert min(sizes) < 0.62 < 1.1 < max(sizes)
    assert any(variant.slices.cut_z_mm[0] > variant.box_mm[0, 2] + 30 for variant in variants)
    assert any(variant.slices.cut_z_mm[1] < variant.box_mm[1, 2] - 30 for variant in variants)
    upper_chests = [variant for variant in variants if variant.slices.cut_z_mm[0] > variant.box_mm[:, 2].mean()]
    assert upper_chests
    assert all(variant.slices.cut_z_mm[1] == np.inf for variant in upper_chests)


def test_calcium_can_be_taken_out(pack):
    calcified = (pack.labels == 15) & (pack.share == 255)
    assert pack.hu[calcified].min() > 500
    plain = pack.hu[(pack.labels == 5) & (pack.share == 255)].mean()
    assert (pack.hu - pack.calcium_hu)[calcified].mean() == pytest.approx(plain, abs=25)
    assert pack.calcium_hu[pack.labels == 0].mean() < 1


def test_contrast_reaches_the_organs_and_not_the_wall(pack):
    hu, organs = torch.from_numpy(pack.hu).float(), torch.from_numpy(pack.organs)
    added = appearance.with_enhanced_organs(np.random.default_rng(0), hu, organs) - hu
    assert added[organs & (hu > 30)].mean() > 20
    assert not added[torch.from_numpy(pack.share > 128)].any()


def test_cartilage_can_fade_towards_muscle():
    tissues = torch.tensor([45.0, 100.0])
    contrasts = [float(appearance.with_other_tissue(np.random.default_rng(n), tissues).diff()) for n in range(50)]
    assert 25 < min(contrasts) < 33


def test_slices_thicken_and_keep_the_mean():
    hu = 100 + 30 * torch.randn(60, 20, 20, generator=torch.Generator().manual_seed(0))
    looks = [appearance.with_other_slices(np.random.default_rng(seed), hu, voxel_mm=1.5) for seed in range(30)]
    assert min(look.std() for look in looks) < 18
    assert all(abs(look.mean() - 100) < 1.5 for look in looks)


def test_a_guide_tells_nothing_of_where_a_free_tip_ends(pack):
    line = anatomy_of(pack).line("L8")
    guides = [with_wrong_ends(line, True, pack, np.random.default_rng(seed)) for seed in range(60)]
    early, late = np.quantile([curves.length(guide) - curves.length(line) for guide in guides], (0.2, 0.8))
    assert early < -15 < 5 < late


def test_a_guide_can_follow_a_low_rib_that_the_fine_pack_keeps(phantom, pack):
    fine = finer(pack, phantom.ct, phantom.labels, 1.0)
    for name in ("L8", "R9", "L10"):
        guide = along_the_rib(anatomy_of(fine).line(name), fine, np.random.default_rng(0))
        assert np.linalg.norm(guide[0] - phantom.lines_mm[name][0]) > 22
        assert np.median(fine.hu[voxels_at(fine, curves.extended(guide, 10)[:20])]) > 150


def edited(pack, anomaly):
    """The anatomy after the anomaly on the left, and the pack's own voxels before and after."""
    anatomy = anatomy_of(pack)
    anomaly(anatomy, "L", np.random.default_rng(0))
    points = from_unit(grid_points(pack.hu.shape[::-1]), torch.from_numpy(pack.box_mm))
    before, after = (
        Voxels(points, torch.tensor(pack.hu).float(), torch.tensor(pack.share) / 255, torch.tensor(pack.labels))
        for _ in range(2)
    )
    apply_edits(anatomy.edits, after)
    return anatomy, before, after


@pytest.mark.parametrize("anomaly", [anomalies.harvested, anomalies.short_seventh, anomalies.floating])
def test_what_is_taken_out_leaves_the_picture_and_the_labels(pack, anomaly):
    _, before, after = edited(pack, anomaly)
    gone = (before.share > 0.9) & (after.share < 0.1)
    assert gone.sum() > 50
    assert before.labels[gone].max() <= 10
    assert after.hu[gone].mean() < before.hu[gone].mean() - 25


@pytest.mark.parametrize("anomaly", [anomalies.long_eighth, anomalies.fused, anomalies.forked])
def test_what_is_added_looks_like_cartilage_and_is_labelled(pack, anomaly):
    anatomy, before, after = edited(pack, anomaly)
    added = (before.share < 0.1) & (after.share > 0.9)
    assert added.sum() > 30
    assert {f"L{label}" for label in after.labels[added].tolist()} <= set(anatomy.changed)
    assert after.hu[added].median() > before.hu[added].median() + 20


@pytest.mark.parametrize("implant", [implants.drain, implants.catheter, implants.pectus_bar, implants.sternal_wires])
def test_an_implant_is_bright_lies_by_the_cage_and_is_no_cartilage(pack, implant):
    anatomy, before, after = edited(pack, implant)
    bright = after.hu > before.hu + 100
    assert bright.sum() > 20
    assert torch.cdist(before.points_mm[bright], before.points_mm[before.share > 0.5]).min() < 15
    assert torch.equal(after.share, before.share)
    assert torch.equal(after.hu[before.share == 1], before.hu[before.share == 1])
    assert np.array_equal(anatomy.lines_mm, pack.lines_mm, equal_nan=True)


def test_a_tube_can_be_hollow(pack):
    course = anatomy_of(pack).tube(np.linspace((0.0, 0, 0), (40, 0, 0), 9), "L")
    points = torch.tensor([[20.0, 0, 0], [20, 0, 3], [20, 0, 6], [45, 0, 3]])
    voxels = Voxels(points, torch.full((4,), 40.0), torch.zeros(4), torch.zeros(4, dtype=torch.uint8))
    apply_edits([Implant(course, 4.0, 4.0, 1000.0, bore_mm=2.0, bore_hu=-900.0)], voxels)
    assert voxels.hu.tolist() == pytest.approx([-900, 1000, 40, 40], abs=30)


@pytest.mark.parametrize(("with_implants", "counts"), [(False, [0]), (True, range(15, 40))])
def test_variants_have_implants_only_when_asked(pack, with_implants, counts):
    edits = [variant_of(pack, np.random.default_rng(seed), with_implants).anatomy.edits for seed in range(60)]
    assert sum(any(isinstance(edit, Implant) for edit in some) for some in edits) in counts


def test_a_guide_can_run_on_from_a_tip_along_a_drain(pack):
    ends_hu = []
    for random in map(np.random.default_rng, range(20)):
        implants.drain(anatomy := anatomy_of(pack), "L", random)
        for name, lure in anatomy.lures.items():
            guide = along_a_tube(line := anatomy.line(name), lure, random)
            assert np.allclose(guide[0], line[0])
            end = Voxels(torch.tensor(guide[-1:]).float(), torch.zeros(1), torch.zeros(1), torch.zeros(1))
            apply_edits([replace(edit, bore_mm=0.0) for edit in anatomy.edits], end)
            ends_hu.append(float(end.hu))
    assert len(ends_hu) > 8
    assert np.quantile(ends_hu, 0.2) > 200


@pytest.mark.parametrize(("with_implants", "counts"), [(False, [0]), (True, range(3, 20))])
def test_the_refiner_is_led_along_drains_only_when_asked(pack, network, monkeypatch, with_implants, counts):
    monkeypatch.setattr(tube_samples, "along_a_tube", spy := Mock(wraps=along_a_tube))
    samples = tube_samples.TubeSamples([pack], network.preprocessing.windows_hu, 0, True, with_implants=with_implants)
    assert all(samples[index]["image"].isfinite().all() for index in range(60))
    assert spy.call_count in counts
