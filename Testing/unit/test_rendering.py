"""Samples that are drafted in a worker and rendered on the device."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning_utilities import apply_to_collection

from slenderseg.networks.model_file import load_model
from slenderseg.progress import silent
from slenderseg.training import appearance
from slenderseg.training.fitting import fit
from slenderseg.training.packing import pack_case
from slenderseg.training.rendering import layers_of, rendered
from slenderseg.training.samples import Drafts, Samples
from slenderseg.training.settings import TrainingSettings
from slenderseg.training.stages import GpuSegmenterStage, RefinerStage, Stage

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU here")


@pytest.fixture(scope="module")
def samples(phantom):
    network = load_model().network
    network.architecture = replace(network.architecture, grid=(48, 32, 48))
    pack = pack_case(phantom.ct, phantom.labels, network.preprocessing)
    return Samples("segmenter", [pack, replace(pack, hu=pack.hu + 20)], network, seed=0, with_implants=True)


def test_a_draft_renders_to_its_sample_with_no_tensor_on_the_default_device(samples):
    for index in range(8):
        case, draft = pickle.loads(Drafts(samples)[index])
        with torch.device("meta"):
            sample = rendered(draft, layers_of(samples.packs[case]))
        torch.testing.assert_close(sample, samples[index], atol=0, rtol=0)


def test_the_setting_for_implants_reaches_both_networks_samples(samples):
    settings = TrainingSettings(workers=0, implants=True)
    for kind, name in ((Stage, "segmenter"), (RefinerStage, "refiner")):
        stage = kind(name, copy.deepcopy(samples.network), samples.packs, np.full(2, 0.5), [], settings, 1, 1e-3)
        assert stage.train_dataloader().dataset.with_implants


def test_training_on_drafts_gives_the_weights_that_whole_samples_do(samples, tmp_path):
    settings, weights = TrainingSettings(batch_size=2, workers=0), []
    for kind in (Stage, GpuSegmenterStage):
        network = copy.deepcopy(samples.network)
        stage = kind("segmenter", network, samples.packs, np.full(2, 0.5), samples.packs[:1], settings, 2, 1e-3)
        fit(stage, tmp_path / kind.__name__, torch.device("cpu"), None, silent)
        weights.append(network.segmenter.state_dict())
    assert not weights[0]["head.weight"].equal(samples.network.segmenter.head.weight)
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_lightning_does_not_search_the_bytes_of_drafts(samples):
    settings, bytes_seen = TrainingSettings(batch_size=2, workers=1), []
    stage = GpuSegmenterStage("segmenter", samples.network, samples.packs, np.full(2, 0.5), [], settings, 1, 1e-3)
    (batch,) = stage.train_dataloader()
    apply_to_collection(batch, int, lambda byte: bytes_seen.append(byte) or byte)
    assert not bytes_seen
    assert len(batch.pickles) == 2


@needs_gpu
def test_a_gpu_renders_what_the_cpu_does(samples, monkeypatch):
    # Each kind of device has its own random numbers.
    monkeypatch.setattr(appearance, "with_noise", lambda _random, hu, _most: hu)
    for index in range(8):
        case, draft = pickle.loads(Drafts(samples)[index])
        sample, expected = rendered(draft, layers_of(samples.packs[case], torch.device("cuda"))), samples[index]
        for name, values in sample.items():
            assert values.is_cuda
            assert ((values.cpu().float() - expected[name]).abs() > 0.02).float().mean() < 1e-3, name
