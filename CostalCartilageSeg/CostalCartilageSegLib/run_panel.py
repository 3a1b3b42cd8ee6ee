"""Choose a CT, and segment it."""

from pathlib import Path

import slicer

from CostalCartilageSegLib.context import Context
from CostalCartilageSegLib.logic import CostalCartilageSegLogic
from slenderseg.errors import InputError
from slenderseg.scene import views
from slenderseg.scene.job_panel import JobPanel
from slenderseg.scene.volumes import Node
from slenderseg.scene.worker import Job


class RunPanel(JobPanel):
    context: Context
    logic: CostalCartilageSegLogic

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        context.on_click(self.ui.phantomButton, lambda: self._choose(self.logic.load_phantom()))
        context.on_click(self.ui.sampleButton, self._load_sample)

    def has_input(self) -> bool:
        return self.ui.volumeSelector.currentNode() is not None

    def start_job(self, device: str, model: Path | None) -> Job:
        return self.logic.start(self.ui.volumeSelector.currentNode(), device, model)

    def take_result(self, job: Job) -> None:
        case = self.logic.finish()
        self.context.show_case(case)
        found = len(case.findings.found)
        device = "CPU" if self.logic.origin_of(case).device == "cpu" else "GPU"
        notes = [line.partition("Warning: ")[2] for line in job.log if "Warning: The GPU" in line]
        self.context.say(" ".join([f"Found {found} of 20 cartilages on the {device}.", *notes]))

    def _choose(self, volume: Node) -> None:
        self.ui.volumeSelector.setCurrentNode(volume)
        views.show_volume(volume)
        slicer.util.resetSliceViews()

    def _load_sample(self) -> None:
        import SampleData

        try:
            self._choose(SampleData.SampleDataLogic().downloadSample("CTChest"))
        except (RuntimeError, ValueError, IndexError) as error:
            raise InputError(f"CTChest could not be downloaded ({error}). The phantom needs no network.") from error
