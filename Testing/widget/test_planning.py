import json

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

from slenderseg.cartilage.label_files import Segmentation
from slenderseg.scene.volumes import add_volume
from support.cages import cage
from support.editing import brush


def add_case(user):
    from CostalCartilageSegLib.case import Case

    # Left-handed, as many NIfTI files are. Slicer reverses such a volume when it reopens a scene.
    ct, labels = (sitk.DICOMOrient(image, "LAS") for image in cage())
    user.panel.context.show_case(Case.create(add_volume(slicer.mrmlScene, ct, "<b>Doe"), Segmentation(labels)))
    user.wait()


@pytest.fixture
def planned(user):
    add_case(user)
    user.ask_for_ear("Nagata", "left", 48, 26, 70)
    user.click("planButton")
    return user


def drag(user, stretch, end, to_lps):
    harvest = user.panel.planning.harvest
    number = next(c["number"] for c in harvest.record["cuts"] if (c["pieces"], c["end"]) == ([stretch], end))
    harvest.nodes.cuts.SetNthControlPointPositionWorld(number - 1, np.multiply(to_lps, (-1, -1, 1)).tolist())
    user.wait()
    return harvest.nodes.cuts.GetNthControlPointPositionWorld(number - 1)


def helix_bounds(user):
    return user.panel.planning.harvest.nodes.pieces[1].GetPolyData().GetBounds()[:2]


def test_drag_save_reopen_and_export(planned, tmp_path):
    user, scene = planned, slicer.mrmlScene
    assert user.ui.verdictLabel.text.startswith("LEFT ear, from the patient's LEFT chest (Nagata), 48 x 26 mm\nFits")
    assert helix_bounds(user) == pytest.approx((-135, -65), abs=1)

    assert drag(user, "helix", "medial", (75, -20, 13)) == pytest.approx((-75, 0, 10), abs=1)
    assert (user.piece("helix")["cut"], user.piece("helix")["verdict"]) == ("L8: 60", "Short")
    assert "Short: helix by 10 mm" in user.ui.verdictLabel.text
    shown = user.ui.verdictLabel.text
    user.panel.planning.harvest.nodes.cuts.UnsetNthControlPointPosition(4)
    user.wait()
    assert user.piece("helix")["cut"] == "L8: 60"
    assert user.panel.planning.harvest.nodes.cuts.GetNumberOfDefinedControlPoints() == 10

    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear()
    user.wait()
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.wait()
    assert user.ui.verdictLabel.text == shown
    assert (user.ui.earBox.currentText, user.ui.helixBox.value) == ("Patient's left", 70)
    assert helix_bounds(user) == pytest.approx((-135, -75), abs=1)

    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(scene)
    patient = tree.CreateSubjectItem(tree.GetSceneItemID(), "Doe")
    tree.SetItemAttribute(patient, slicer.vtkMRMLSubjectHierarchyConstants.GetDICOMPatientIDAttributeName(), "A-17")
    tree.SetItemParent(tree.GetItemByDataNode(user.case.nodes.volume), patient)
    user.click("exportPlanButton", tmp_path / "plan ü")
    record = json.loads((tmp_path / "plan ü" / "plan.json").read_text())
    assert (record["verdict"], record["patient"]["id"]) == ("short", "A-17")
    assert len(list((tmp_path / "plan ü").glob("*.stl"))) == 4

    user.click("resetCutsButton")
    assert user.piece("helix")["verdict"] == "Fits"
    assert scene.GetNumberOfNodesByClass("vtkMRMLModelNode") - len(slicer.util.getNodes("*Volume Slice")) == 4
    user.click("removePlanButton", True)
    assert (user.panel.planning.harvest.record, user.ui.verdictLabel.text) == (None, "")


def test_an_edit_puts_the_plan_out_of_date(planned):
    user = planned
    drag(user, "helix", "medial", (55, 0, 10))
    assert "Not reviewed" in user.ui.verdictLabel.text
    user.click("allReviewedButton", True)
    assert user.ui.verdictLabel.text.startswith("Out of date")
    user.click("planButton")
    assert "Not reviewed" not in user.ui.verdictLabel.text
    assert user.piece("helix")["cut"] == "L8: 80"

    brush(user.case, "L8", erase=True)
    user.wait()
    assert user.ui.verdictLabel.text.startswith("Out of date")
    assert (user.ui.exportPlanButton.enabled, user.panel.planning.harvest.nodes.cuts.GetLocked()) == (False, True)
    user.click("undoButton")
    assert "Fits" in user.ui.verdictLabel.text


def test_another_patient_starts_with_no_side_or_size(planned):
    user, first = planned, planned.panel.planning.harvest.nodes
    add_case(user)
    assert (user.ui.earBox.currentText, user.ui.earHeightBox.value, user.ui.verdictLabel.text) == ("Choose", 0, "")
    assert not any(node.GetDisplayVisibility() for node in (first.cuts, *first.pieces))
    user.click("planButton")
    assert "needs the ear to be built" in user.dialogs.errors.pop()


def test_a_nose_from_an_edited_copy_of_the_technique(user, tmp_path):
    add_case(user)
    user.ui.techniqueBox.currentText, user.ui.graftsEdit.text = "Rhinoplasty", "40x8x3; 20 x 3 x 1,5"
    user.click("copyTechniqueButton", tmp_path)
    (copy,) = tmp_path.glob("*.json")
    copy.write_text(copy.read_text().replace("[5, 6, 7, 8, 9]", "[6]"))
    user.click("planButton")
    assert (user.piece("graft 1")["cut"][1:], user.piece("graft 2")["needs"]) == ("6: 40", "20 x 3 x 1.5")
    copy.write_text("{")
    user.click("planButton")
    assert "is not JSON" in user.dialogs.errors.pop()
    assert user.piece("graft 1")["verdict"] == "Fits"


def test_the_logic_plans_without_the_panel(user, tmp_path):
    add_case(user)
    harvest = user.logic.plan(user.case, "brent", ear="left", ear_height_mm=48, ear_width_mm=26)
    assert harvest.move_cut(6, np.array([-100.0, 0, 10]))["verdict"] == "short"
    assert user.logic.harvest_of(user.case).export(tmp_path)["donor_side"] == "right"
