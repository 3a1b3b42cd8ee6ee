"""The GPU path: as far as a CPU can stand in for it, and on a GPU where there is one."""

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from slenderseg import api
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.io.frames import frame_of
from slenderseg.io.geometry import averaged, world_bounds
from slenderseg.nerves.scale import HRT_UM_PER_PIXEL
from slenderseg.nerves.simulator import simulate
from slenderseg.nerves.view import View
from slenderseg.networks import cartilage_job, devices, looks, nerve_inference, nerve_job, tracking
from slenderseg.networks.cartilage_inference import Segmented, segment_cartilages
from slenderseg.networks.mamba import Mamba
from slenderseg.networks.model_file import load_model
from slenderseg.networks.resampling import volume_of
from slenderseg.training.evaluation import score_case

CPU, GPU = torch.device("cpu"), torch.device("cuda")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU here")


@pytest.fixture
def view():
    return View(frame_of(simulate(3, "nerves").pixels), HRT_UM_PER_PIXEL)


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


@pytest.mark.parametrize("device", [CPU, pytest.param(GPU, marks=needs_gpu)], ids=str)
@pytest.mark.parametrize("spacing", [(0.7, 0.7, 1.25), (0.4, 0.55, 3.0), (1.5, 1.5, 1.5)])
def test_resampling_on_the_device_agrees_with_itk(device, spacing):
    image = sitk.GetImageFromArray(np.random.default_rng(0).integers(-1000, 1000, (37, 45, 52), np.int16))
    image.SetSpacing(spacing)
    volume, expected = volume_of(image, 1.5, device), averaged(image, 1.5)
    assert volume.values.device.type == device.type
    np.testing.assert_allclose(volume.values[0].cpu(), sitk.GetArrayViewFromImage(expected), atol=1)
    np.testing.assert_allclose(volume.box_mm.cpu(), world_bounds(expected), atol=1e-3)


@pytest.mark.skipif(not devices.has_fast_bfloat16(CPU), reason="this CPU has no fast reduced precision")
def test_reduced_precision_changes_little(phantom, view, monkeypatch):
    """bfloat16 on the CPU stands in for a GPU's float16, which rounds less."""
    nerves = nerve_job.NerveSegmenter(None, "cpu")
    reduced = nerves(view)
    monkeypatch.setattr(nerve_inference, "fastest_precision", devices.mixed_precision)
    for module in (looks, tracking):
        monkeypatch.setattr(module, "mixed_precision", lambda _: torch.autocast("cpu", torch.bfloat16))
    labels = segment_cartilages(phantom.ct, load_model().network, CPU).segmentation.labels
    assert np.mean([score.dsc for score in score_case("", labels, phantom.labels)]) > 0.85
    assert 0.97 < dice(nerves(view), reduced) < 1


@pytest.mark.parametrize("words", ["CUDA out of memory. Tried to allocate", "CUDNN_STATUS_ALLOC_FAILED"])
def test_the_cpu_takes_over_when_memory_runs_out_and_says_so(words, monkeypatch):
    def segment(ct, _network, device):
        tried.append(device.type)
        if device.type == "cuda":
            raise RuntimeError(words)
        return Segmented(Segmentation(ct), {}, {}, {})

    tried = []
    monkeypatch.setattr(cartilage_job, "choose_device", lambda *_: devices.DeviceChoice(GPU))
    monkeypatch.setattr(cartilage_job, "segment_cartilages", segment)
    segmenter = cartilage_job.CartilageSegmenter(None, "auto")
    for _ in range(2):
        segmentation, device = segmenter(sitk.Image([4] * 3, sitk.sitkUInt8))
    assert (tried, device, segmentation.warnings) == (["cuda", "cpu"] * 2, "cpu", (devices.OUT_OF_MEMORY,))
    words = "an illegal memory access"
    with pytest.raises(RuntimeError, match="illegal"):
        segmenter(None)


def test_nerves_move_to_the_cpu_when_memory_runs_out(view, monkeypatch):
    def segment(view, network, device):
        if device.type != "cpu":
            raise RuntimeError("CUDA out of memory")
        return nerve_inference.segment_nerves(view, network, device)

    monkeypatch.setattr(nerve_job, "choose_device", lambda *_: devices.DeviceChoice(torch.device("meta")))
    monkeypatch.setattr(nerve_job, "segment_nerves", segment)
    segmenter = nerve_job.NerveSegmenter(None, "auto")
    assert segmenter(view).any()
    assert (segmenter.device, segmenter.fallback_reason) == (CPU, devices.OUT_OF_MEMORY)


def test_ranks_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(devices, "kernel_fault", lambda _: None)
    assert [devices.choose_device("auto", rank).device.index or 0 for rank in range(4)] == [0, 1, 0, 1]


def test_a_gpu_that_runs_no_kernel_is_not_used(monkeypatch):
    real_ones = torch.ones

    def ones(*size, device):
        if device.type == "cuda":
            raise RuntimeError("no kernel image is available\nand more")
        return real_ones(*size)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    choice = devices.choose_device()
    assert choice.device.type == "cpu"
    assert "no kernel image is available)" in choice.fallback_reason
    for wanted, cause in (("cuda", "no kernel image"), ("tpu", "not a device")):
        with pytest.raises(api.InputError, match=cause):
            devices.choose_device(wanted)


@needs_gpu
def test_the_gpu_agrees_with_the_cpu(phantom, view):
    network = load_model().network
    labels = [segment_cartilages(phantom.ct, network, device).segmentation.labels for device in (GPU, CPU)]
    assert np.mean([score.dsc for score in score_case("", *labels)]) > 0.98
    assert dice(*(nerve_job.NerveSegmenter(None, device)(view) for device in ("cuda", "cpu"))) > 0.98


@needs_gpu
def test_a_gpu_that_is_really_full_hands_over(phantom):
    segmenter = cartilage_job.CartilageSegmenter(None, "cuda")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(3e7 / torch.cuda.get_device_properties(0).total_memory)
    try:
        segmentation, device = segmenter(phantom.ct)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert (device, segmentation.warnings) == ("cpu", (devices.OUT_OF_MEMORY,))


@needs_gpu
def test_our_scan_agrees_with_mamba_ssm():
    theirs = pytest.importorskip("mamba_ssm").Mamba(48, d_state=8, expand=1, use_fast_path=False).to(GPU)
    ours, sequences = Mamba(48).to(GPU), torch.randn(3, 37, 48, device=GPU)
    ours.load_state_dict(theirs.state_dict())
    torch.testing.assert_close(ours(sequences), theirs(sequences), atol=1e-3, rtol=1e-3)
