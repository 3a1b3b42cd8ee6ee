"""Given to the desktop Slicer with --python-script: opens both panels, runs the self-tests, and exits."""

import tempfile
import traceback
from pathlib import Path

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
    panel = slicer.util.getModuleWidget("CornealNerveSeg").panel
    slicer.selfTests["CornealNerveSeg"]()
    with tempfile.TemporaryDirectory() as folder:
        frames = panel.logic.write_samples(Path(folder, "frames"))
        panel.logic.segment(Path(folder, "frames"), Path(folder, "results"))
        nodes = panel.logic.show(0)
        panel.refresh()
        assert panel.ui.framesTable.rowCount == len(frames)
        assert panel.editor.editor.segmentationNode() is nodes.segmentation
except BaseException:
    traceback.print_exc()
    slicer.util.exit(slicer.util.EXIT_FAILURE)
else:
    slicer.util.exit(slicer.util.EXIT_SUCCESS)
