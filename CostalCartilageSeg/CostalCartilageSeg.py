"""The CostalCartilageSeg module: what Slicer looks for. The work is in CostalCartilageSegLib."""

import sys
from pathlib import Path

import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# Installed, the package lies beside this file. In a checkout it lies in Lib.
_LIB = Path(__file__).resolve().parents[1] / "Lib"
if (_LIB / "slenderseg").is_dir() and str(_LIB) not in sys.path:
    sys.path.insert(0, str(_LIB))

from CostalCartilageSegLib.logic import CostalCartilageSegLogic  # noqa: E402


class CostalCartilageSeg(ScriptedLoadableModule):
    def __init__(self, parent: object) -> None:
        super().__init__(parent)
        self.parent.title = "Costal Cartilage Segmentation"
        self.parent.categories = ["Segmentation"]
        self.parent.dependencies = ["Markups", "Segmentations", "SegmentEditor"]
        self.parent.contributors = ["The SlenderSeg developers"]
        self.parent.helpText = (
            "Finds, numbers and measures the 20 costal cartilages in a chest CT, and lets you correct them. "
            "For research; not a medical device. Check every side, number and length against the CT."
        )
        self.parent.acknowledgementText = (
            "The network is TGDM (Wang et al., 2024). The default model was trained on scans from "
            "The Cancer Imaging Archive (CC BY), with model-labelled cartilages."
        )


class CostalCartilageSegWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from CostalCartilageSegLib.panel import Panel

        super().setup()
        form = slicer.util.loadUI(self.resourcePath("UI/CostalCartilageSeg.ui"))
        self.layout.addWidget(form)
        self.logic = CostalCartilageSegLogic(slicer.mrmlScene)
        self.panel = Panel(form, self.logic)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()


class CostalCartilageSegTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_phantom()

    def test_phantom(self) -> None:
        """Real inference in the worker, then a correction and its undoing."""
        from slenderseg.cartilage import curves
        from slenderseg.cartilage.phantom import make_phantom
        from slenderseg.scene.installation import missing_packages

        self.assertEqual(missing_packages(), [], "Press Segment once, and agree to install the packages.")
        logic = CostalCartilageSegLogic(slicer.mrmlScene)
        self.delayDisplay("Segmenting the phantom")
        case = logic.segment(logic.load_phantom())
        lines = make_phantom().lines_mm
        for name, line in lines.items():
            self.assertAlmostEqual(case.findings.cartilages[name].length_mm, curves.length(line), delta=6, msg=name)
            x_ras = case.nodes.curves()[name].GetNthControlPointPositionWorld(0)[0]
            self.assertEqual(x_ras < 0, name[0] == "L", name)
        case.swap("L6", "L7")
        self.assertTrue(case.findings.cartilages["L6"].doubts)
        case.undo()
        self.assertAlmostEqual(case.findings.cartilages["L6"].length_mm, curves.length(lines["L6"]), delta=6)
        self.delayDisplay("Passed")
