from dataclasses import replace

import pytest
import torch

from slenderseg.errors import InputError
from slenderseg.networks.deam import DeformableAttention, ExternalAttention, _places
from slenderseg.networks.model_file import DEFAULT_CARTILAGE_MODEL
from slenderseg.networks.nerve_model_file import load_nerve_model
from slenderseg.networks.nerveformer import NERVE_PRESETS, NerveFormer
from slenderseg.training.nerve_trainer import nerve_loss


@pytest.mark.parametrize("preset", NERVE_PRESETS)
def test_nothing_assumes_the_cpu(preset):
    with torch.device("meta"):
        network, image = NerveFormer(NERVE_PRESETS[preset]), torch.zeros(2, 1, 96, 128)
    assert network(image).shape == image.shape


def test_the_papers_encoder_is_a_resnet34():
    with torch.device("meta"):
        encoder = NerveFormer(NERVE_PRESETS["paper"]).encoder
    published, classifier, two_colours = 21_797_672, 513_000, 2 * 64 * 49
    assert sum(weights.numel() for weights in encoder.parameters()) == published - classifier - two_colours


@pytest.mark.parametrize(("points", "memory"), [(0, 0), (2, 0), (0, 16), (2, 16)])
def test_each_ablation_has_its_parts_and_the_loss_reaches_them_all(points, memory):
    torch.manual_seed(0)
    network = NerveFormer(replace(NERVE_PRESETS["default"], points=points, memory=memory))
    nerve_loss(network(torch.randn(2, 1, 64, 64)), torch.rand(2, 1, 64, 64).round()).backward()
    names = [name for name, weights in network.named_parameters()]
    assert [any(part in name for name in names) for part in ("tda", "tea")] == [bool(points), bool(memory)]
    assert all(weights.grad.abs().sum() > 0 for name, weights in network.named_parameters() if "bias" not in name)


def test_tda_reads_the_place_that_it_is_offset_to():
    tda, shape = DeformableAttention(width=1, heads=1, levels=1, points=1), (4, 6)
    for layer in (tda.values, tda.output):
        layer.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.zeros(1)})
    tda.offsets.bias.data = torch.tensor([2.0, 1.0])
    tokens = torch.arange(24.0).view(1, 24, 1)
    read = tda(tokens, tokens, _places(shape, tokens.device), [shape]).view(shape)
    torch.testing.assert_close(read[:3, :4], tokens.view(shape)[1:, 2:])


def test_tea_is_doubly_normalised_attention_to_its_memory():
    tea, tokens = ExternalAttention(width=8, heads=2, memory=5), torch.randn(1, 30, 8)
    heads = []
    for queries in tea.queries(tokens[0]).chunk(2, dim=1):
        attention = (queries @ tea.keys.weight.T).softmax(dim=0)
        heads.append(attention / attention.sum(dim=1, keepdim=True) @ tea.values.weight.T)
    torch.testing.assert_close(tea(tokens)[0], tea.output(torch.cat(heads, dim=1)))


def test_the_shipped_model_has_deam_and_saw_no_real_frame():
    model = load_nerve_model()
    assert model.network.deam.tda and model.network.deam.tea
    assert (model.training["frames"], model.training["started_from"]) == (0, None)


def test_a_cartilage_model_is_refused():
    with pytest.raises(InputError, match="holds a TGDM"):
        load_nerve_model(DEFAULT_CARTILAGE_MODEL)
