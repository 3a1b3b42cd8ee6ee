"""Given to the desktop Slicer with --python-script: opens both panels, runs the self-tests, and exits."""

import traceback

import slicer

try:
    slicer.util.selectModule("CostalCartilageSeg")
    panel = slicer.util.getModuleWidget("CostalCartilageSeg").panel
    slicer.selfTests["CostalCartilageSeg"]()
    panel.ui.resultSelector.setCurrentNode(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSegmentationNode"))
    panel.refresh()
    panel.choose("L7")
    assert panel.ui.table.item(6, 1).text() == "complete"
    assert not panel.ui.straightLabel.pixmap.isNull()
    slicer.util.selectModule("CornealNerveSeg")
    slicer.selfTests["CornealNerveSeg"]()
except BaseException:
    traceback.print_exc()
    slicer.util.exit(slicer.util.EXIT_FAILURE)
else:
    slicer.util.exit(slicer.util.EXIT_SUCCESS)
