import subprocess
import sys
import time
from dataclasses import replace

import pytest
import SimpleITK as sitk
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from slenderseg import api
from slenderseg.networks.model_file import DEFAULT_CARTILAGE_MODEL, load_model, save_model
from slenderseg.networks.presets import PRESETS
from slenderseg.training.packs import packs_in, read_pack

SMALL_GRID = (48, 32, 48)
WITHOUT_ITK = (
    "import sys; sys.modules.update(SimpleITK=None, vtk=None); from slenderseg.cli.main import main; exit(main())"
)


@pytest.fixture(scope="module")
def packs(phantom, tmp_path_factory):
    """One case in CCSeg's layout, with 1 to 10 on the right."""
    folder = tmp_path_factory.mktemp("ccseg")
    swapped = sitk.ChangeLabel(phantom.labels, {label: (label + 9) % 20 + 1 for label in range(1, 21)})
    for name, image in (("img", phantom.ct), ("labelcol", swapped)):
        (folder / "Train_Folder" / name).mkdir(parents=True)
        sitk.WriteImage(image, str(folder / "Train_Folder" / name / "one.nii.gz"))
    return api.train("cartilage", folder, folder / "run", pack_only=True)


@pytest.fixture
def small(monkeypatch):
    """The default preset on a coarser grid, for tests that take many steps."""
    architecture, preprocessing = PRESETS["default"]
    monkeypatch.setitem(PRESETS, "default", (replace(architecture, grid=SMALL_GRID), preprocessing))


def logged(run, name):
    events = EventAccumulator(str(run / "tensorboard" / "segmenter"))
    return [event.value for event in events.Reload().Scalars(name)]


def test_sides_come_from_geometry(packs):
    x = read_pack(packs_in(packs)["one"]).lines_mm[:, :, 0]
    assert (x[:10] > 0).all()
    assert (x[10:] < 0).all()


def test_a_killed_run_resumes_to_the_same_model_without_itk(command, packs, tmp_path):
    network = load_model().network
    network.architecture = replace(network.architecture, grid=SMALL_GRID)
    save_model(tmp_path / "small.safetensors", network, {})
    options = ["train", "cartilage", str(packs), "--steps", "4", "--locator-steps", "1", "--checkpoint-every", "2"]
    options += ["--refiner-steps", "1", "--device", "cpu", "--start-from", str(tmp_path / "small.safetensors")]
    child = [sys.executable, "-c", WITHOUT_ITK, *options, "-o", str(tmp_path / "killed")]
    with subprocess.Popen([*child, "--workers", "0"], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "killed" / "model.safetensors").exists():
            time.sleep(0.02)
        process.kill()
    assert 0 < load_model(tmp_path / "killed" / "model.safetensors").training["steps"] < 4
    resumed = subprocess.run([*child, "--workers", "0"], capture_output=True, encoding="utf-8", check=True)
    assert "4/4" in resumed.stdout
    assert command(*options, "-o", tmp_path / "whole", "--workers", "0")[0] == 0
    models = [load_file(tmp_path / run / "model.safetensors") for run in ("killed", "whole")]
    torch.testing.assert_close(*models, atol=0, rtol=0)

    status, _, errors = command(*options, "-o", tmp_path / "whole", "--seed", "1")
    assert status == 2
    assert "a run with other seed" in errors
    assert "a run with other implants" in command(*options, "-o", tmp_path / "whole", "--implants")[2]


def test_one_case_is_learnt(small, packs, tmp_path):
    settings = api.TrainingSettings(steps=30, locator_steps=8, refiner_steps=0, augment=False, workers=0)
    api.train("cartilage", packs, tmp_path, settings)
    losses = logged(tmp_path, "loss")
    assert losses[-1] < 0.8 * losses[0]


def test_fine_tuning_starts_from_the_model_and_leaves_its_locator(command, packs, tmp_path):
    options = ["--start-from", "default", "--steps", "1", "--phantoms", "1"]
    assert command("train", "cartilage", packs, "-o", tmp_path, *options)[0] == 0
    before, after = load_file(DEFAULT_CARTILAGE_MODEL), load_file(tmp_path / "model.safetensors")
    changes = {name: float((after[name] - before[name]).abs().max()) for name in before}
    changes = {name: change for name, change in changes.items() if "running_" not in name and "batches" not in name}
    assert max(change for name, change in changes.items() if name.startswith("locator")) == 0
    for part in ("segmenter", "refiner"):
        assert 0 < max(change for name, change in changes.items() if name.startswith(part)) < 0.02
    assert load_model(tmp_path / "model.safetensors").training["started_from"]["sha256"] == load_model().sha256


def test_the_paper_preset_completes_a_step(packs, tmp_path):
    model = api.train("cartilage", packs, tmp_path, api.TrainingSettings("paper", steps=1, locator_steps=1, workers=0))
    network = load_model(model).network
    assert network.architecture.widths == (32, 64, 128, 256)
    assert network.segmenter.psm.fc_out.weight.any()
    assert 0 < logged(tmp_path, "segmenter/classes")[0] < 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--steps", "0"], "Steps cannot be 0"),
        (["--implants", "--no-augment"], "part of augmentation"),
        (["--validate", "two"], "no case two"),
        (["--validate", "one"], "Every case"),
    ],
)
def test_bad_settings_are_refused(command, packs, tmp_path, options, cause):
    status, _, errors = command("train", "cartilage", packs, "-o", tmp_path / "run", *options)
    assert (status, (tmp_path / "run").exists()) == (2, False)
    assert cause in errors
