"""The CornealNerveSeg module: what Slicer looks for. The work is in CornealNerveSegLib."""

import sys
import tempfile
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

from CornealNerveSegLib.logic import CornealNerveSegLogic  # noqa: E402


class CornealNerveSeg(ScriptedLoadableModule):
    def __init__(self, parent: object) -> None:
        super().__init__(parent)
        self.parent.title = "Corneal Nerve Segmentation"
        self.parent.categories = ["Segmentation"]
        self.parent.dependencies = ["Markups", "Segmentations", "SegmentEditor"]
        self.parent.contributors = ["The SlenderSeg developers"]
        self.parent.helpText = (
            "Traces the nerves in corneal confocal frames, and gives their measures by frame, eye and person. "
            "For research; not a medical device, and it makes no diagnosis."
        )
        self.parent.acknowledgementText = (
            "The network is NerveFormer (Chen et al., 2022). The default model was trained on simulated frames."
        )


class CornealNerveSegWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from CornealNerveSegLib.panel import Panel

        super().setup()
        form = slicer.util.loadUI(self.resourcePath("UI/CornealNerveSeg.ui"))
        self.layout.addWidget(form)
        self.logic = CornealNerveSegLogic(slicer.mrmlScene)
        self.panel = Panel(form, self.logic)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()


class CornealNerveSegTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_simulated_frames()

    def test_simulated_frames(self) -> None:
        """Real inference in the worker, scored against what was simulated, and a frame left out."""
        from slenderseg.nerves.scoring import score_frame
        from slenderseg.scene.installation import missing_packages

        self.assertEqual(missing_packages(), [], "Press Trace all frames once, and agree to install the packages.")
        logic = CornealNerveSegLogic(slicer.mrmlScene)
        self.delayDisplay("Tracing simulated frames")
        with tempfile.TemporaryDirectory() as name:
            truths = logic.write_samples(Path(name, "frames"))
            study = logic.segment(Path(name, "frames"), Path(name, "results"))
            scores = [score_frame(logic.show(index).mask(), truth).dice for index, truth in enumerate(truths)]
            self.assertGreater(sum(scores) / len(scores), 0.8)
            counted = study.subjects[-1].n
            logic.save(use=False)
            self.assertEqual(study.subjects[-1].n, counted - 1)
        slicer.mrmlScene.Clear()
        self.delayDisplay("Passed")
