import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from slenderseg.cartilage import curves
from support.editing import brush, dice, labels_in_scene


def assert_labels(case, expected):
    np.testing.assert_array_equal(labels_in_scene(case), sitk.GetArrayViewFromImage(expected))


def test_a_side_numbered_one_off(user, show, phantom):
    wrong = sitk.ChangeLabel(phantom.labels, {n: n + 1 for n in range(1, 10)} | {10: 0})
    case = show(wrong)
    assert user.row("L5")["review"] == "check"
    user.choose("L5")
    user.click("shiftUpButton")
    assert user.actions <= 5
    assert_labels(case, sitk.ChangeLabel(phantom.labels, {10: 0}))
    assert (user.row("L5")["review"], user.row("L10")["status"]) == ("", "not found")

    user.click("shiftUpButton")
    assert "L1 would be left without a number" in user.dialogs.errors.pop()
    user.click("undoButton")
    assert_labels(case, wrong)
    user.click("redoButton")
    assert_labels(case, sitk.ChangeLabel(phantom.labels, {10: 0}))


@pytest.mark.parametrize("where", ["picture", "view"])
def test_a_missed_8th(user, show, phantom, where):
    missed = sitk.ChangeLabel(phantom.labels, {18: 0})
    case = show(missed)
    user.choose("R8")
    user.click("drawButton")
    if where == "picture":
        user.click_on_wall(curves.evenly_spaced(phantom.lines_mm["R8"], 6))
    else:
        user.place_in_a_view(phantom.lines_mm["R8"][::-1])
    user.click("regrowButton")
    assert user.actions <= 5
    values = labels_in_scene(case)
    assert dice(values, phantom.labels, 18) > 0.8
    np.testing.assert_array_equal(np.where(values == 18, 0, values), sitk.GetArrayViewFromImage(missed))
    assert user.row("R8")["status"] == "complete"
    assert float(user.row("R8")["length"]) == pytest.approx(curves.length(phantom.lines_mm["R8"]), abs=4)
    assert slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton").GetInteractionModeAsString() != "Place"


def test_a_6th_and_7th_merged_into_one(user, show, phantom):
    case = show(sitk.ChangeLabel(phantom.labels, {7: 6}))
    user.choose("L7")
    user.click("drawButton")
    user.click_on_wall(curves.evenly_spaced(phantom.lines_mm["L7"], 7))
    user.click("regrowButton")
    assert "Use Split off" in user.dialogs.errors.pop()
    user.click("splitButton")
    assert user.actions <= 5
    values = labels_in_scene(case)
    assert min(dice(values, phantom.labels, 6), dice(values, phantom.labels, 7)) > 0.95
    np.testing.assert_array_equal(values > 0, sitk.GetArrayViewFromImage(phantom.labels) > 0)


def test_renumber_swap_merge_and_absent_can_all_be_undone(user, show, phantom):
    case = show(phantom.labels)
    user.choose("L3")
    user.choose_other("R3")
    user.click("swapButton")
    assert "wrong side" in user.ui.warningLabel.text
    user.choose("L9")
    user.click("absentButton", True)
    assert (user.row("L9")["status"], case.curve("L9")) == ("absent", None)
    user.choose("L10")
    user.choose_other("L9")
    user.click("renumberButton")
    user.choose_other("L8")
    user.click("renumberButton", True)
    assert_labels(case, sitk.ChangeLabel(phantom.labels, {3: 13, 13: 3, 9: 0, 10: 8}))
    for _ in range(4):
        user.click("undoButton")
    assert_labels(case, phantom.labels)
    assert not user.ui.undoButton.enabled
    assert not user.ui.warningLabel.visible


def test_brush_work_outdates_measures_clears_review_and_is_not_lost(user, show, phantom):
    case = show(phantom.labels)
    user.click("allReviewedButton")
    length = float(user.row("R7")["length"])
    brush(case, "R7", erase=True)
    user.wait()
    assert [user.row("R7")[key] for key in ("status", "length", "review")] == ["out of date", "", "check"]
    assert case.curve("R7").GetDisplayNode().GetSelectedColor() == (0.5, 0.5, 0.5)
    assert user.row("R6")["review"] == "reviewed"
    user.click("updateButton")
    assert float(user.row("R7")["length"]) < length - 20

    brushed = labels_in_scene(case)
    user.click("regrowButton", False)
    assert "replaces your brush work on R7" in user.dialogs.questions[-1]
    np.testing.assert_array_equal(labels_in_scene(case), brushed)
    user.click("undoButton")
    assert_labels(case, phantom.labels)
    assert (float(user.row("R7")["length"]), user.row("R7")["review"]) == (length, "reviewed")


def test_a_dragged_line_stays_until_it_is_regrown(user, show, phantom):
    case = show(phantom.labels)
    user.click_on_wall(phantom.lines_mm["L4"][40:41])
    assert user.ui.chosenLabel.text == "L4, on the patient's left."
    curve, length = case.curve("L4"), float(user.row("L4")["length"])
    for _ in range(2):
        curve.RemoveNthControlPoint(0)
    user.wait()
    assert "drawn or moved" in user.ui.chosenLabel.text
    count = curve.GetNumberOfControlPoints()
    user.click("reviewedButton")
    assert curve.GetNumberOfControlPoints() == count
    user.click("regrowButton")
    assert float(user.row("L4")["length"]) == pytest.approx(length - 12, abs=3)
    assert user.row("L4")["review"] != "reviewed"
    assert "drawn" not in user.ui.chosenLabel.text


def test_choosing_a_row_takes_the_views_and_the_editor_there(user, show, phantom):
    show(phantom.labels)
    user.choose("L2")
    axial = slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed")
    centre = slicer.util.arrayFromVTKMatrix(axial.GetSliceToRAS())[:3, 3] * (-1, -1, 1)
    assert np.linalg.norm(phantom.lines_mm["L2"] - centre, axis=1).min() < 2
    editor = slicer.mrmlScene.GetSingletonNode("CostalCartilageSeg", "vtkMRMLSegmentEditorNode")
    assert (editor.GetSegmentationNode(), editor.GetSelectedSegmentID()) == (user.case.segmentation, "L2")
    assert editor.GetSourceVolumeNode() is user.case.nodes.volume


def test_a_result_that_loses_its_ct_or_is_moved_shows_no_measures(user, show, volume, phantom):
    show(phantom.labels)
    volume.SetAndObserveTransformNodeID(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode").GetID())
    user.wait()
    assert "under a transform" in user.ui.warningLabel.text
    assert not user.ui.exportButton.enabled
    volume.SetAndObserveTransformNodeID(None)
    user.wait()
    assert user.row("L7")["status"] == "complete"
    slicer.mrmlScene.RemoveNode(volume)
    user.wait()
    assert "no longer in the scene" in user.ui.warningLabel.text
    assert user.ui.table.item(6, 2) is None
