import csv
import json
from statistics import fmean, stdev

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image, ImageDraw

from slenderseg import api
from slenderseg.nerves.scoring import score_frame
from slenderseg.nerves.simulator import simulate
from slenderseg.networks.nerve_model_file import load_nerve_model
from slenderseg.training.nerve_datasets import find_frame_cases
from slenderseg.training.nerve_runs import held_out_people
from support.data import needs_frames
from support.nerve_tracings import traced_frames

MEASURES = ["cnfl", "cnfd", "cnbd", "ctbd", "cnfa", "cnfw", "cnfrd", "tortuosity"]


@pytest.fixture(scope="module")
def frames():
    return [simulate((7, seed), "nerves") for seed in range(5)]


def save(path, pixels, *format):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(pixels)).save(path, *format)


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_a_study(command, frames, tmp_path):
    study, names = tmp_path / "étude 1", ["=ann/OD/1.png", "=ann/OD/2.png", "=ann/OS/1.png", "bo/1.png", "bo/1.tif"]
    for name, frame in zip(names, frames, strict=True):
        save(study / name, frame.pixels)
    save(study / "=ann/OD/3.png", np.roll(frames[0].pixels, 30, axis=0))
    save(study / "bo/blank.png", np.zeros((384, 384), np.uint8))
    (study / "bo/cut.png").write_bytes((study / "bo/1.png").read_bytes()[:9000])
    (study / "bo/._1.png").write_bytes(b"\0")
    for _ in range(2):
        status, _, errors = command("nerves", study, "-o", study / "out")
    assert (status, errors.count("\n"), "cut.png" in errors) == (2, 1, True)

    table = {row["image"].lstrip("'"): row for row in rows(study / "out" / "measurements.csv")}
    assert list(table["bo/1.png"])[:9] == ["image", *MEASURES]
    assert (len(table), table[names[0]]["image"][0]) == (7, "'")
    assert [float(table["bo/blank.png"][name]) for name in MEASURES] == [0] * 8
    assert (table["=ann/OD/3.png"]["flags"], table["=ann/OD/3.png"]["included"]) == ("overlaps =ann/OD/1.png", "no")
    for stem, frame in zip(["=ann/OD/1", "=ann/OD/2", "=ann/OS/1", "bo/1.png", "bo/1.tif"], frames, strict=True):
        assert (
            score_frame(np.asarray(Image.open(study / "out" / f"{stem}.centerline.png")), frame.centerlines).dice > 0.8
        )

    a, b, c = (float(table[name]["cnfl"]) for name in names[:3])
    right, left, both, bo = rows(study / "out" / "subjects.csv")
    assert [(row["eye"], row["n"]) for row in (right, left, both, bo)] == [
        ("OD", "2"),
        ("OS", "1"),
        ("both", "3"),
        ("both", "2"),
    ]
    found = [float(value) for value in (right["cnfl_mean"], right["cnfl_sd"], both["cnfl_mean"])]
    assert found == pytest.approx([fmean([a, b]), stdev([a, b]), (fmean([a, b]) + c) / 2], abs=0.002)
    assert list(json.loads((study / "out" / "result.json").read_text())["failures"]) == ["bo/cut.png"]


def test_every_export_of_a_frame_measures_the_same(frames, tmp_path):
    pixels = frames[0].pixels
    barred = Image.fromarray(np.pad(pixels, ((0, 100), (0, 0))))
    ImageDraw.Draw(barred).text((8, 400), "Cornea Section [12], 9/3/2024, OD\n# 1 / 1: 54 um", 255, font_size=18)
    save(tmp_path / "in" / "bar.png", np.asarray(barred))
    save(tmp_path / "in" / "rgb.bmp", np.dstack([pixels] * 3))
    save(tmp_path / "in" / "tiff.png", pixels, "TIFF")
    barred.save(tmp_path / "in" / "dpi.TIF", dpi=(96, 96))
    for turn in range(8):
        save(tmp_path / "in" / f"turn{turn}.png", np.rot90(pixels.T if turn > 3 else pixels, turn))
    result = api.nerves(tmp_path / "in", tmp_path / "out")
    assert (len(result.frames), len({frame.measures for frame in result.frames})) == (12, 1)
    assert Image.open(tmp_path / "out" / "bar.centerline.png").size == barred.size


def test_a_second_run_keeps_a_correction(frames, tmp_path):
    save(tmp_path / "a.png", frames[0].pixels)
    (before,) = api.nerves(tmp_path / "a.png", tmp_path / "out").frames
    image = sitk.ReadImage(str(tmp_path / "out" / "a.seg.nrrd"))
    image[:, :190] = 0
    sitk.WriteImage(image, str(tmp_path / "out" / "a.seg.nrrd"))
    (after,) = api.nerves(tmp_path / "a.png", tmp_path / "out").frames
    assert (after.corrected, 0 < after.measures.cnfl < before.measures.cnfl) == (True, True)
    save(tmp_path / "a.png", frames[1].pixels)
    with pytest.raises(api.InputError, match="corrections of another picture"):
        api.nerves(tmp_path / "a.png", tmp_path / "out")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["."], "holds no PNG"),
        (["gone.png"], "not there"),
        (["a.txt"], "not a picture"),
        ([".", "--um-per-pixel", 0], "scale"),
    ],
)
def test_bad_input_writes_nothing(command, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("nerves")
    status, _, errors = command("nerves", *arguments, "-o", "out")
    assert (status, words in errors, (tmp_path / "out").exists()) == (2, True, False)


@pytest.fixture
def qilu(frames, tmp_path):
    for person, frame in enumerate(frames):
        for eye in "LR":
            save(tmp_path / "Dataset" / "images" / f"00{person}{eye}.png", frame.pixels)
            save(
                tmp_path / "Dataset" / "annotations" / f"00{person}{eye}.png", 255 * frame.centerlines.astype(np.uint8)
            )
    return tmp_path / "Dataset"


@pytest.mark.parametrize(
    ("images", "labels"), [("images/{}_orig", "labels/{}_label"), ("{0}ing/{0}_images", "{0}ing/{0}_mask")]
)
def test_corn1_keeps_its_own_split(frames, tmp_path, images, labels):
    for split in ("train", "test"):
        for folder in (images, labels):
            save(tmp_path / folder.format(split) / "1.tif", frames[0].pixels)
    cases = find_frame_cases(tmp_path)
    assert (len(cases), held_out_people(cases, api.TrainingSettings())) == (2, ["test"])


def test_training_splits_by_person_resumes_and_learns(command, qilu, tmp_path):
    train = "train", "nerves", qilu, "-o", tmp_path / "run", "--workers", 0, "--batch-size", 4
    assert command(*train, "--steps", 5)[0] == command(*train, "--steps", 150)[0] == 0
    training = load_nerve_model(tmp_path / "run" / "model.safetensors").training
    assert (len(training["people"]), len(training["held_out"]), training["frames"], training["steps"]) == (4, 1, 8, 150)
    api.nerves(qilu / "images", tmp_path / "out", model=tmp_path / "run" / "model.safetensors")
    status, output, _ = command("evaluate", "nerves", tmp_path / "out", qilu)
    scores = list(csv.DictReader(output.splitlines()))
    assert (status, len(scores), list(scores[0])) == (0, 11, ["image", "sen", "fdr", "dice", "auc"])
    assert float(scores[-1]["dice"]) > 0.6


def test_the_paper_preset_takes_a_pretrained_resnet_and_completes_a_step(qilu, tmp_path):
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        published = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    except Exception as error:
        pytest.skip(f"timm/resnet18.a1_in1k cannot be downloaded: {type(error).__name__}")
    settings = api.TrainingSettings(
        "paper", 1, batch_size=1, workers=0, encoder="timm/resnet18.a1_in1k", without=("tea",)
    )
    network = load_nerve_model(api.train("nerves", qilu, tmp_path / "run", settings)).network
    moved = (network.encoder.layer3[1].conv2.weight - published["layer3.1.conv2.weight"]).abs().max()
    assert (network.deam.tea, 0 < moved < 0.002) == (None, True)


@needs_frames
def test_real_frames_against_their_tracings_and_shifted(tmp_path):
    traced = traced_frames("zx")
    for one in traced:
        pixels = np.asarray(Image.open(one.frame).convert("L"))
        save(tmp_path / "in" / f"{one.frame.stem}.png", pixels)
        save(tmp_path / "in" / f"{one.frame.stem}s.png", np.pad(pixels, (2, 0), "reflect")[:384, :384])
    results = {frame.stem: frame.measures for frame in api.nerves(tmp_path / "in", tmp_path / "out").frames}
    plain, shifted = ([results[one.frame.stem + suffix] for one in traced] for suffix in ("", "s"))
    lines = [np.asarray(Image.open(tmp_path / "out" / f"{one.frame.stem}.centerline.png")) for one in traced]
    assert fmean(score_frame(found, one.lines).dice for found, one in zip(lines, traced, strict=True)) >= 0.83
    assert fmean(m.cnfl for m in plain) == pytest.approx(fmean(one.cnfl for one in traced), rel=0.1)
    assert sum(abs(m.main_fibres - one.main_fibres) <= 1 for m, one in zip(plain, traced, strict=True)) >= 10
    assert [m.cnfl for m in shifted] == pytest.approx([m.cnfl for m in plain], rel=0.03)


def test_implants_are_refused_for_nerves(command, tmp_path):
    status, _, errors = command("train", "nerves", "simulated", "-o", tmp_path / "run", "--implants")
    assert (status, (tmp_path / "run").exists()) == (2, False)
    assert "Only cartilage training" in errors
