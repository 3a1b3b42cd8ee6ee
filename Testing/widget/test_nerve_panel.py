import csv
import shlex
import subprocess
import sys
import types

import numpy as np
import pytest
import slicer
from PIL import Image

from host.pythonqt import unwrap
from host.user import User
from slenderseg import api
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.nerves.frame_files import image_of_frame
from slenderseg.networks.nerve_model_file import load_nerve_model
from slenderseg.scene.volumes import fill, index_to_ras
from slenderseg.scene.worker import Worker
from support.drawings import line, picture


@pytest.fixture
def module():
    return "CornealNerveSeg"


@pytest.fixture
def study(tmp_path):
    """Two frames of one eye, and one file that is no picture. Each fibre adds 2.5 to CNFL."""
    folder = tmp_path / "Jörg's 眼" / "Doe"
    folder.mkdir(parents=True)
    Image.fromarray(picture([line((row, 190), 0) for row in (100, 300)])).save(folder / "OD 1.png")
    Image.fromarray(picture([line((190, 60), 90)])[::-1]).save(folder / "OD 2.png")
    (folder / "OD 3.png").write_text("")
    return folder


def cells(user, name, row):
    table = unwrap(getattr(user.ui, name))
    return [table.item(row, column).text() for column in range(table.columnCount())]


def paint_row(user, row):
    nodes, stroke = user.logic.nodes, slicer.vtkOrientedImageData()
    fill(stroke, np.ones((1, 5, 384), np.uint8), (0, row, 0))
    stroke.SetImageToWorldMatrix(index_to_ras(image_of_frame(nodes.frame.pixels)))
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    assert logic.SetBinaryLabelmapToSegment(
        stroke, nodes.segmentation, "nerves", logic.MODE_MERGE_MAX, stroke.GetExtent()
    )
    user.wait()


def test_the_modules_self_test(user):
    from CornealNerveSeg import CornealNerveSeg, CornealNerveSegTest

    assert CornealNerveSeg(types.SimpleNamespace()).parent.categories == ["Segmentation"]
    CornealNerveSegTest().runTest()


def test_run_correct_reopen_leave_out_export_fine_tune_and_run_again(user, study, tmp_path):
    scene = slicer.mrmlScene
    user.click("framesButton", study)
    user.click("outputButton", tmp_path / "results")
    user.click("segmentButton")
    user.wait_for_job()
    assert user.ui.statusLabel.text == "Traced 2 frames on the CPU. 1 could not be read."
    assert cells(user, "framesTable", 0) == ["OD 1.png", "OD", "5.0", "12.5", "0.0", "yes"]
    rows = sorted(-curve.GetNthControlPointPositionWorld(9)[1] for curve in user.logic.nodes.curves)
    assert rows == pytest.approx([100, 300], abs=1)

    paint_row(user, 200)
    assert cells(user, "framesTable", 0)[2] == "edited"
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear()
    user.wait()
    assert user.ui.framesTable.rowCount == 0
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.wait()
    user.click("measureButton")
    assert (cells(user, "framesTable", 0)[2], len(user.logic.nodes.curves)) == ("7.5", 3)
    user.click("trainingButton", tmp_path / "set")
    assert not any(b"Doe" in bytes(path.relative_to(tmp_path)) for path in (tmp_path / "set").rglob("*"))

    user.click("nextButton")
    assert [scene.GetNumberOfNodesByClass(f"vtkMRML{kind}Node") for kind in ("ScalarVolume", "MarkupsCurve")] == [1, 1]
    assert cells(user, "subjectsTable", 0)[:4] == ["Doe", "OD", "2", "5.0 ± 3.5"]
    user.click("useButton")
    user.click("exportButton", tmp_path / "copy")
    subject = next(csv.DictReader((tmp_path / "copy" / "subjects.csv").read_text().splitlines()))
    assert (subject["n"], float(subject["cnfl_mean"])) == ("1", pytest.approx(7.5, abs=0.05))

    subprocess.run([*shlex.split(user.ui.commandText.plainText), "--steps", "3"], check=True, capture_output=True)
    user.click("modelButton", model := tmp_path / "set-run1" / "model.safetensors")
    user.click("segmentButton")
    user.wait_for_job()
    assert user.logic.study.run["model_sha256"] == load_nerve_model(model).sha256
    assert (cells(user, "framesTable", 0)[2], cells(user, "framesTable", 1)[5]) == ("7.5", "no: by hand")


def test_moving_on_saves_strokes_and_an_old_scene_undoes_none(user, study, tmp_path):
    api.nerves(study, tmp_path / "results")
    user.click("openButton", tmp_path / "results")
    paint_row(user, 40)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "old.mrb"))
    paint_row(user, 200)
    user.click("nextButton")
    assert cells(user, "framesTable", 0)[2] == "10.0"
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "old.mrb"))
    user.wait()
    user.click("measureButton")
    assert "saving would undo that" in user.dialogs.errors.pop()
    user.click("discardButton", True)
    assert len(user.logic.nodes.curves) == 4

    (study / "OD 2.png").unlink()
    user.click("nextButton")
    assert "has moved or changed" in user.dialogs.errors.pop()
    user.click("previousButton")
    assert user.ui.placeLabel.text == "1 of 2"


def test_an_undone_stroke_is_noticed(user, study, tmp_path):
    api.nerves(study, tmp_path / "results")
    user.click("openButton", tmp_path / "results")
    history = slicer.vtkSegmentationHistory()
    history.SetSegmentation(user.logic.nodes.segmentation.GetSegmentation())
    history.SaveState()
    paint_row(user, 40)
    user.click("measureButton")
    assert history.RestorePreviousState()
    user.wait()
    assert cells(user, "framesTable", 0)[2] == "edited"


def test_each_module_takes_the_views_when_it_is_entered(user, study, volume, phantom, tmp_path):
    from CostalCartilageSegLib.case import Case

    red, other = slicer.host_logics[-3], User(user.dialogs)
    case = Case.create(volume, Segmentation(phantom.labels))
    other.panel.context.show_case(case)
    other.wait()
    other.widget.exit()
    red.GetSliceNode().SetOrientationToCoronal()
    api.nerves(study, tmp_path / "results")
    user.click("openButton", tmp_path / "results")
    nerves = user.logic.nodes

    def seen():
        nodes = case.segmentation, case.curve("L7"), nerves.segmentation, nerves.curves[0]
        return red.GetSliceCompositeNode().GetBackgroundVolumeID(), [node.GetDisplayVisibility() for node in nodes]

    assert seen() == (nerves.volume.GetID(), [0, 0, 1, 1])
    # Columns run to the right, and rows downwards.
    assert [red.GetSliceNode().GetSliceToRAS().GetElement(axis, axis) for axis in (0, 1)] == [-1, 1]
    user.widget.exit()
    other.widget.enter()
    assert seen() == (volume.GetID(), [1, 1, 0, 0])
    other.widget.exit()
    user.widget.enter()
    assert seen() == (nerves.volume.GetID(), [0, 0, 1, 1])
    other.widget.cleanup()


@pytest.mark.parametrize("ending", ["cancel", "close", "crash"])
def test_a_run_that_ends_early_leaves_a_usable_panel(user, study, tmp_path, ending):
    user.click("segmentButton")
    assert "Choose the folder of frames" in user.dialogs.errors.pop()
    user.click("framesButton", study)
    user.click("outputButton", tmp_path / "results")
    user.logic.worker = Worker(
        [sys.executable, "-c", "exit(9)" if ending == "crash" else "import time; time.sleep(99)"]
    )
    user.click("segmentButton")
    process = user.logic.job._process
    {"cancel": lambda: user.click("cancelButton"), "close": slicer.mrmlScene.Clear, "crash": list}[ending]()
    user.wait_for_job()
    message = user.dialogs.errors.pop() if ending == "crash" else user.ui.statusLabel.text
    assert {"cancel": "Cancelled", "close": "scene was closed", "crash": "code 9"}[ending] in message
    assert (process.poll() is not None, user.ui.segmentButton.enabled) == (True, True)
