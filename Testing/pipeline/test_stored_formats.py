"""What each release stored must still open. `stored/VERSION.zip` was written by that release, and never changes."""

import csv
import json

import pytest
import SimpleITK as sitk
import torch

from slenderseg import api
from slenderseg.cartilage.result_folders import read_result
from slenderseg.harvest.outdating import stored_plan
from slenderseg.io.markups import read_curves
from slenderseg.io.volumes import read_ct
from slenderseg.nerves.study import Study
from slenderseg.networks.model_file import load_model
from slenderseg.networks.nerve_model_file import load_nerve_model
from slenderseg.training import fitting
from slenderseg.training.datasets import find_cases, read_truth
from slenderseg.training.nerve_datasets import find_frame_cases
from support.cages import BARS


def lengths_in(folder):
    rows = csv.DictReader((folder / "measurements.csv").read_text().splitlines())
    return {row["cartilage"]: float(row["length_mm"]) for row in rows if row["length_mm"]}


def test_a_result_finds_its_scan_and_measures_the_same(stored, tmp_path):
    result = read_result(stored / "result")
    assert result.is_of(read_ct(result.origin.ct))
    api.measure(result.origin.ct, result.folder / "cartilage.seg.nrrd", tmp_path / "again")
    assert lengths_in(tmp_path / "again") == pytest.approx(lengths_in(result.folder), abs=0.5)
    assert {curve.name for curve in read_curves(result.folder / "centerlines.mrk.json")} == set(
        lengths_in(result.folder)
    )


def test_a_technique_plans_the_same_and_a_plan_is_told_that_it_is_outdated(stored, tmp_path):
    ct, labels, before = stored / "ct.nrrd", stored / "result/cartilage.seg.nrrd", stored_plan(stored / "result/plan")
    ear = {"ear": "left", "ear_height_mm": 48, "ear_width_mm": 26, "helix_mm": 70}
    plan = api.plan(ct, labels, tmp_path / "again", technique=stored / "technique.json", **ear)
    assert plan.verdict == before["verdict"] == "fits"
    assert [cut.cartilage for cut in plan.cuts] == [cut["cartilage"] for cut in before["cuts"]]
    sitk.WriteImage(sitk.ChangeLabel(sitk.ReadImage(str(labels)), {8: 0}), str(tmp_path / "edited.seg.nrrd"))
    api.measure(ct, tmp_path / "edited.seg.nrrd", stored / "result")
    assert stored_plan(stored / "result/plan") == before | {"out_of_date": True}


@torch.no_grad()
def test_models_give_the_same_logits(stored):
    expected, wave = json.loads((stored / "expected.json").read_text()), torch.arange(2 * 32**3).float().sin()
    cartilage = load_model(stored / "cartilage.safetensors").network.segmenter(wave.view(1, 2, 32, 32, 32))
    nerves = load_nerve_model(stored / "nerves.safetensors").network.for_inference()(wave[: 64**2].view(1, 1, 64, 64))
    assert cartilage.foreground[0, 0, 9, 9, :8].tolist() == pytest.approx(expected["cartilage_logits"], abs=1e-3)
    assert nerves[0, 0, 9, :8].tolist() == pytest.approx(expected["nerve_logits"], abs=1e-3)


def test_a_run_goes_on_from_its_packs_and_checkpoint(stored, monkeypatch):
    # oneDNN's bfloat16 gradients are unreliable on feature maps as tiny as this model's.
    monkeypatch.setattr(fitting, "has_fast_bfloat16", lambda _: False)
    steps = []
    settings = api.TrainingSettings(steps=3, workers=0, augment=False, start_from=stored / "cartilage.safetensors")
    model = api.train(
        "cartilage", stored / "run/packs", stored / "run", settings, progress=lambda *step: steps.append(step)
    )
    assert (load_model(model).training["steps"], steps) == (3, [("Training the segmenter", 2 / 3)])


def test_training_sets_hold_their_labels(stored):
    (case,) = find_cases(stored / "cartilage-set").values()
    truth = read_truth(case.labels, read_ct(case.ct))
    seventh = BARS[7].length * BARS[7].width * BARS[7].thickness
    assert (sitk.GetArrayViewFromImage(truth) == 7).sum() == seventh
    assert len(find_frame_cases(stored / "nerve-set")) == 1


def test_a_nerve_study_opens_and_is_measured_the_same(stored):
    study = Study.read(stored / "nerves")
    before, (frame, marking) = study.frames[0].measures, study.open_frame(0)
    assert (before.main_fibres, marking.is_corrected) == (2, False)
    assert study.update(0, frame, marking).measures.cnfl == pytest.approx(before.cnfl, rel=1e-3)
