import csv

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from monai.metrics import compute_dice, compute_surface_dice

from slenderseg.training.evaluation import score_case
from support.shapes import block, label_map, tube

SMALL = {"half_size": (30, 15, 15)}


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_scores_agree_with_monai():
    spacing = (0.7, 0.7, 2.0)
    images = [label_map([(3, shape)], spacing, **SMALL) for shape in (tube(40, 12, 8, 60), tube(46, 10, 8, 35, lift=1))]
    masks = [torch.from_numpy(sitk.GetArrayFromImage(image) > 0)[None, None] for image in images]
    (score,) = score_case("a", *images)
    assert 0.5 < score.nsd < 0.95
    assert score.dsc == pytest.approx(float(compute_dice(*masks)), abs=1e-5)
    assert score.nsd == pytest.approx(float(compute_surface_dice(*masks, [1.0], True, spacing=spacing[::-1])), abs=1e-5)


def test_missed_and_invented_cartilages_score_zero_and_ignored_voxels_nothing():
    first, second, third, fourth = (block((x, 0, 0), (x + 8, 5, 5)) for x in (-25, -12, 0, 12))
    truth = label_map([(1, first), (2, second), (255, third)], **SMALL)[:40]
    prediction = label_map([(1, first), (3, third), (4, fourth)], **SMALL)
    assert [(s.cartilage, s.dsc, s.nsd) for s in score_case("a", prediction, truth)] == [
        *(("L1", 1, 1), ("L2", 0, 0), ("L4", 0, 0))
    ]
    authors = score_case("a", prediction, truth, "authors")
    assert np.mean([score.dsc for score in authors]) == pytest.approx(19 / 21, abs=0.002)


def test_the_command_matches_cases_by_name_and_takes_the_truths_sides_from_geometry(command, tmp_path):
    left, right = block((5, 0, 0), (15, 5, 5)), block((-15, 0, 0), (-5, 5, 5))
    usual, swapped = (label_map([(a, left), (b, right)], **SMALL) for a, b in ((7, 17), (17, 7)))
    for path, image in {"G1/labelcol/=a": swapped, "G2/labelcol/b": usual, "ours/=a": usual, "ours/b": swapped}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(image, str(tmp_path / f"{path}.nii.gz"))
    status, output, _ = command("evaluate", "cartilage", tmp_path / "ours", tmp_path)
    scores = {row["case"]: float(row["dsc"]) for row in csv.DictReader(output.splitlines())}
    assert (status, scores) == (0, {"'=a": 1, "b": 0, "all": 0.5})
    (tmp_path / "ours" / "b.nii.gz").unlink()
    status, _, errors = command("evaluate", "cartilage", tmp_path / "ours", tmp_path)
    assert status == 2
    assert "no prediction for b" in errors
