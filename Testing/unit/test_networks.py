import json

import pytest
import torch
from mambapy.mamba import MambaBlock, MambaConfig
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from slenderseg.errors import InputError
from slenderseg.networks.locating import box_in
from slenderseg.networks.mamba import Mamba, run_both_ways
from slenderseg.networks.model_file import DEFAULT_CARTILAGE_MODEL, load_model, save_model
from slenderseg.networks.presets import PRESETS, with_counts_for
from slenderseg.networks.sampling import add_at, features_at
from slenderseg.networks.tgdm import TGDM
from slenderseg.training.losses import matching_loss, segmentation_losses


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("width", "expand"), [(48, 1), (20, 2)])
def test_mamba_agrees_with_an_independent_one(width, expand):
    theirs = MambaBlock(MambaConfig(width, n_layers=1, d_state=8, expand_factor=expand))
    ours = Mamba(width, expand=expand)
    for parameter in theirs.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    ours.load_state_dict(theirs.state_dict())
    sequences = torch.randn(3, 37, width, requires_grad=True)
    outputs = [mamba(sequences) for mamba in (ours, theirs)]
    torch.testing.assert_close(*outputs, atol=1e-3, rtol=1e-4)
    slopes = [torch.autograd.grad(output.square().mean(), sequences)[0] for output in outputs]
    torch.testing.assert_close(*slopes, atol=1e-4, rtol=1e-3)


def test_padded_groups_run_as_they_would_alone():
    mambas, lengths, sequences = [Mamba(8) for _ in range(3)], [4, 9, 6], torch.randn(2, 3, 9, 8)
    together = run_both_ways(mambas, sequences, torch.tensor(lengths))
    for group, (mamba, length) in enumerate(zip(mambas, lengths, strict=True)):
        alone = sequences[:, group, :length]
        torch.testing.assert_close(together[:, group, :length], (mamba(alone) + mamba(alone.flip(1)).flip(1)) / 2)


def test_features_are_written_where_they_are_read():
    features, points, values = torch.randn(2, 3, 5, 7, 9), torch.rand(2, 11, 3) * 2 - 1, torch.randn(2, 11, 3)
    written = add_at(torch.zeros_like(features), points, values)
    torch.testing.assert_close((written * features).sum(), (features_at(features, points) * values).sum())


@pytest.mark.parametrize("preset", PRESETS)
def test_the_segmentation_loss_reaches_the_landmarks(preset):
    segmenter = TGDM(*PRESETS[preset]).segmenter
    segmenter.psm.template.data.uniform_(-0.8, 0.8)
    labels = torch.randint(0, 21, (1, 32, 32, 32), dtype=torch.uint8)
    prediction = segmenter(torch.randn(1, len(PRESETS[preset][1].windows_hu), 32, 32, 32))
    sum(segmentation_losses(prediction, {"labels": labels, "share": (labels[:, None] > 0).float()}).values()).backward()
    for group, count in enumerate(segmenter.counts):
        assert segmenter.psm.template.grad[group, :count].norm(dim=-1).min() > 0
        assert not segmenter.psm.template.grad[group, count:].any()
    assert segmenter.psm.fc_out.weight.grad.any()


def test_matching_ignores_order_and_what_is_absent_or_cut_off():
    lines = torch.rand(1, 3, 6, 3)
    batch = {"lines": lines, "landmark_counts": torch.tensor([6, 6, 6]), "line_counts": torch.tensor([[6, 4, 0]])}
    landmarks = lines.clone()
    landmarks[0, 1, 4:], landmarks[0, 2] = 5, 5
    assert matching_loss(landmarks.flip(2), batch) == 0
    assert matching_loss(landmarks + torch.tensor([0.003, 0.004, 0]), batch) == pytest.approx(0.005, rel=1e-3)


def test_longer_cartilages_get_more_landmarks():
    counts = with_counts_for(PRESETS["paper"][0], [30, 30, 40, 50, 70, 100, 130, 80, 55, 35]).landmark_counts
    assert counts == (20, 20, 24, 28, 36, 48, 60, 40, 30, 22)


def test_the_paper_preset_has_the_papers_size():
    assert sum(parameter.numel() for parameter in TGDM(*PRESETS["paper"]).parameters()) == pytest.approx(
        16.3e6, rel=0.05
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_nothing_assumes_the_cpu(preset):
    architecture, preprocessing = PRESETS[preset]
    network = TGDM(architecture, preprocessing).to("meta")
    box = network.locator(torch.empty(2, len(preprocessing.locator_windows_hu), 64, 64, 64, device="meta"))
    prediction = network.segmenter(
        torch.empty(2, len(preprocessing.windows_hu), *architecture.grid[::-1], device="meta")
    )
    numbers = prediction.numbers_at(torch.empty(2, 5, 3, device="meta"))
    if network.refiner:
        tubes, places = torch.empty(2, 2, 16, 32, 24, device="meta"), torch.ones(2, dtype=int, device="meta")
        box = box.sum() + network.refiner(tubes, places).sum()
    (box.sum() + prediction.foreground.sum() + numbers.sum()).backward()
    assert (prediction.foreground.shape, numbers.shape) == ((2, 1, *architecture.grid[::-1]), (2, 5, 20))
    assert all(parameter.grad.is_meta for parameter in network.parameters())


def test_the_box_is_that_of_the_largest_part():
    logits = torch.full((64, 64, 64), -9.0)
    logits[10:40, 20:30, 8:56] = logits[60:, 60:, 60:] = 9
    field = torch.tensor([[0.0, 0, 0], [640, 640, 640]])
    torch.testing.assert_close(box_in(logits, field), torch.tensor([[80.0, 200, 100], [560, 300, 400]]), atol=1, rtol=0)
    assert box_in(logits - 20, field) is None


def test_a_model_file_holds_the_whole_model(tmp_path):
    shipped = load_model()
    save_model(tmp_path / "copy.safetensors", shipped.network, shipped.training)
    copy = load_model(tmp_path / "copy.safetensors")
    assert (copy.network.architecture, copy.training) == (shipped.network.architecture, shipped.training)
    torch.testing.assert_close(copy.network.state_dict(), shipped.network.state_dict(), atol=0, rtol=0)
    with safe_open(DEFAULT_CARTILAGE_MODEL, "pt") as file:
        template = json.loads(file.metadata()["landmark_template"])
    assert [len(line) for line in template] == shipped.network.segmenter.counts.tolist()


def test_other_files_are_not_taken_for_models(tmp_path):
    tensors = load_file(DEFAULT_CARTILAGE_MODEL)
    torch.save(tensors, tmp_path / "pickle")
    save_file(tensors, tmp_path / "foreign")
    save_file(tensors, tmp_path / "newer", {"format_version": "99"})
    for name, cause in {
        "pickle": "cannot be",
        "foreign": "cannot be",
        "missing": "cannot be",
        "newer": "newer Sl",
    }.items():
        with pytest.raises(InputError, match=cause):
            load_model(tmp_path / name)
