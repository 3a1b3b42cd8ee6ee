import numpy as np
import pytest
import SimpleITK as sitk
import torch

from slenderseg.io.geometry import like
from slenderseg.networks.model_file import load_model
from slenderseg.networks.sampling import features_at
from slenderseg.networks.views import with_margin
from slenderseg.training import appearance
from slenderseg.training.packing import pack_case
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
    variants = [variant_of(pack, np.random.default_rng(seed)) for seed in range(8)]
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
    assert any(variant.cut_z_mm[0] > variant.box_mm[0, 2] + 30 for variant in variants)
    assert any(variant.cut_z_mm[1] < variant.box_mm[1, 2] - 30 for variant in variants)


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
