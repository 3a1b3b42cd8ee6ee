"""Scenes that earlier releases saved."""

import json

import pytest
import slicer


def test_a_case_with_its_review_and_plan(user, stored):
    expected = json.loads((stored / "expected.json").read_text())
    assert slicer.mrmlScene.ReadFromMRB(str(stored / "cartilage.mrb"))
    user.wait()
    assert {name: user.row(name) for name in expected["rows"]} == expected["rows"]
    assert user.ui.verdictLabel.text.splitlines()[:2] == expected["verdict"].splitlines()[:2]


@pytest.mark.parametrize("module", ["CornealNerveSeg"])
def test_a_frame_with_its_nerves(user, stored):
    assert slicer.mrmlScene.ReadFromMRB(str(stored / "nerves.mrb"))
    user.wait()
    assert slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLMarkupsCurveNode") == 2
    assert slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSegmentationNode").GetSegmentation().GetSegment("nerves")
    user.click("openButton", stored / "nerves")
    assert (user.ui.framesTable.rowCount, len(user.logic.nodes.curves)) == (1, 2)
