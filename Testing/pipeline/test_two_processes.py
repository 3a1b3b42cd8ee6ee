"""Real ranks under torchrun, both on this machine."""

import csv
import shutil
import subprocess
import sys

import torch
from PIL import Image
from safetensors.torch import load_file

from slenderseg import api
from slenderseg.nerves.simulator import simulate
from slenderseg.networks.model_file import load_model, save_model
from slenderseg.networks.presets import REFINER_WIDTHS


def torchrun(*arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*launcher, "--nproc-per-node", "2", "-m", "slenderseg", *map(str, arguments), "--device", "cpu"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stderr
    assert "Rank 1 of 2" in done.stdout
    return done.stdout


def test_scans(phantom_files, tmp_path):
    scans = [shutil.copy(phantom_files[0], tmp_path / f"{name}.nrrd") for name in "ab"]
    assert torchrun("cartilage", *scans, "-o", tmp_path / "out").count("20 of 20 cartilages") == 2
    rows = list(csv.DictReader((tmp_path / "out" / "cohort.csv").read_text().splitlines()))
    assert [row["scan"] for row in rows] == ["a"] * 20 + ["b"] * 20


def test_frames_give_the_tables_of_one_process(tmp_path):
    (tmp_path / "in").mkdir()
    for name, seed in zip("abcd", (1, 1, 2, 3), strict=True):
        Image.fromarray(simulate(seed, "nerves").pixels).save(tmp_path / "in" / f"{name}.png")
    torchrun("nerves", tmp_path / "in", "-o", tmp_path / "two")
    assert api.nerves(tmp_path / "in", tmp_path / "one", device="cpu").frames[1].flags == ("overlaps a.png",)
    for name in ("measurements.csv", "subjects.csv"):
        assert (tmp_path / "two" / name).read_text() == (tmp_path / "one" / name).read_text()


def test_ddp_takes_the_step_of_one_process_with_both_samples(stored, tmp_path):
    """Through every stage. Only the locator has no statistics over a batch, so only it can be compared."""
    network = load_model(stored / "cartilage.safetensors").network
    network.locator = load_model().network.locator
    network.architecture = type(network.architecture)(
        **vars(network.architecture) | {"locator_widths": (16, 24, 32, 48)}
    )
    network.set_refiner(REFINER_WIDTHS)
    save_model(start := tmp_path / "start.safetensors", network, {})
    options = ["--start-from", start, "--steps", 1, "--locator-steps", 2, "--learning-rate", 0.01, "--workers", 0]
    torchrun("train", "cartilage", stored / "run/packs", "-o", tmp_path / "two", *options)
    assert load_model(tmp_path / "two" / "model.safetensors").training["batch_size"] == 2

    def locator_change(run, batch_size=None):
        if batch_size:
            more = {"learning_rate": 0.01, "start_from": start, "workers": 0, "refiner_steps": 0}
            api.train("cartilage", stored / "run/packs", run, api.TrainingSettings("default", 1, 2, batch_size, **more))
        before, after = load_file(start), load_file(run / "model.safetensors")
        return torch.cat([(after[key] - before[key]).float().flatten() for key in before if key.startswith("locator")])

    two, both, first = (locator_change(tmp_path / run, size) for run, size in (("two", None), ("b", 2), ("f", 1)))
    assert (two - both).norm() < 0.3 * (two - first).norm()
