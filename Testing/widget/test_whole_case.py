import csv
import json
import shlex
import shutil
import subprocess
import types

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from slenderseg import api
from slenderseg.cartilage.label_files import read_segmentation
from slenderseg.networks.model_file import load_model
from support.editing import brush, dice, labels_in_scene

NAMES = ("L1", "L6", "L7", "L10", "R7", "R10")


def test_the_modules_self_test(user):
    from CostalCartilageSeg import CostalCartilageSeg, CostalCartilageSegTest

    assert CostalCartilageSeg(types.SimpleNamespace()).parent.categories == ["Segmentation"]
    CostalCartilageSegTest().runTest()


def test_load_run_correct_export_reopen_fine_tune_and_run_again(user, phantom, tmp_path):
    scene, folder = slicer.mrmlScene, tmp_path / "Jörg's 胸 cases"
    user.click("phantomButton")
    user.ui.volumeSelector.currentNode().SetName("Doe^Jane 123456")
    user.click("segmentButton")
    user.wait_for_job()
    assert user.ui.statusLabel.text.startswith("Found 20 of 20")
    assert 0.8 < float(user.row("L7")["sure"]) <= 1

    brush(user.case, "L7")
    user.click("allReviewedButton")
    user.choose("R10")
    user.click("reviewedButton")
    user.choose("L6")
    user.click("drawButton")
    user.place_in_a_view(phantom.lines_mm["L6"])
    user.click("exportButton", folder / "result")
    corrected, rows = labels_in_scene(user.case), {name: user.row(name) for name in NAMES}
    assert rows["L7"]["sure"] == ""
    exported = sitk.ReadImage(str(folder / "result" / "cartilage.seg.nrrd"))
    np.testing.assert_array_equal(sitk.GetArrayViewFromImage(exported), corrected)
    table = list(csv.DictReader((folder / "result" / "measurements.csv").read_text().splitlines()))
    assert [row["cartilage"] for row in table if row["reviewed"] == "no"] == ["R10"]

    user.click("trainingButton", folder / "set")
    assert scene.WriteToMRB(str(folder / "scene.mrb"))
    scene.Clear()
    user.wait()
    assert user.case is None
    assert scene.ReadFromMRB(str(folder / "scene.mrb"))
    user.wait()
    assert {name: user.row(name) for name in NAMES} == rows
    np.testing.assert_array_equal(labels_in_scene(user.case), corrected)
    assert (user.case.has_brush_work("L7"), user.case.has_brush_work("R7")) == (True, False)
    assert list(user.case.annotation.lines_mm) == ["L6"]

    user.click("trainingButton")
    (added,) = (folder / "set").iterdir()
    assert not any(word in path.read_bytes() + bytes(path) for path in added.iterdir() for word in (b"Doe^", b"123456"))
    truth = sitk.GetArrayFromImage(read_segmentation(added / "cartilage.seg.nrrd").labels)
    assert (truth[corrected == 20] == 255).all()
    np.testing.assert_array_equal(truth == 7, corrected == 7)

    command = [*shlex.split(user.ui.commandText.plainText), "--steps", "1", "--workers", "0"]
    subprocess.run(command, check=True, cwd=tmp_path, capture_output=True)
    first, model = user.case, folder / "set-run1" / "model.safetensors"
    user.click("modelButton", model)
    user.click("segmentButton")
    user.wait_for_job()
    assert user.logic.origin_of(user.case).model_sha256 == load_model(model).sha256
    assert dice(labels_in_scene(user.case), phantom.labels, 17) > 0.8
    np.testing.assert_array_equal(labels_in_scene(first), corrected)
    assert (first.segmentation.GetDisplayVisibility(), user.case.segmentation.GetDisplayVisibility()) == (0, 1)


def test_a_training_case_needs_review(user, show, phantom, tmp_path):
    show(sitk.ChangeLabel(phantom.labels, {8: 0}))
    user.click("trainingButton", tmp_path / "set")
    assert "No cartilage is marked as reviewed" in user.dialogs.errors.pop()
    user.click("reviewedButton")
    user.click("trainingButton")
    assert "Not found and not reviewed: L8" in user.dialogs.errors.pop()
    assert not (tmp_path / "set").exists()


@pytest.fixture
def cohort(phantom, tmp_path):
    """Three results, moved together with their CTs after they were written."""
    (tmp_path / "before").mkdir()
    for place, name in enumerate("abc"):
        paths = tmp_path / "before" / f"{name}.nrrd", tmp_path / "labels.nrrd"
        sitk.WriteImage(sitk.DICOMOrient(phantom.ct + place, "RAS"), str(paths[0]))
        sitk.WriteImage(sitk.ChangeLabel(phantom.labels, {place + 3: 0}), str(paths[1]))
        api.measure(*paths, tmp_path / "before" / "results" / name)
    return shutil.move(tmp_path / "before", tmp_path / "after") / "results"


def test_stepping_through_results_loses_no_correction(user, cohort):
    def count(kind):
        return slicer.mrmlScene.GetNumberOfNodesByClass(f"vtkMRML{kind}Node")

    (cohort.parent / "b.nrrd").write_bytes((cohort.parent / "c.nrrd").read_bytes())
    user.click("openButton", cohort)
    assert (user.ui.placeLabel.text, user.row("L3")["status"]) == ("1 of 3", "not found")
    user.choose("L3")
    user.click("absentButton")
    user.click("nextButton", True)
    assert "has moved or changed" in user.dialogs.errors.pop()
    assert (user.ui.placeLabel.text, user.case) == ("2 of 3", None)
    assert json.loads((cohort / "a" / "result.json").read_text())["cartilages"]["L3"]["reviewed"]
    with pytest.raises(api.InputError, match="may hold corrections"):
        api.cartilage(cohort.parent / "a.nrrd", cohort / "a")

    user.click("nextButton")
    assert (user.row("L5")["status"], user.ui.nextButton.enabled) == ("not found", False)
    assert (count("ScalarVolume"), count("Segmentation"), count("MarkupsCurve")) == (1, 1, 19)
    user.click("reviewedButton")
    user.click("previousButton", False)
    user.dialogs.errors.pop()
    user.click("previousButton")
    assert user.row("L3")["status"] == "absent"
    assert count("Segmentation") == 2
