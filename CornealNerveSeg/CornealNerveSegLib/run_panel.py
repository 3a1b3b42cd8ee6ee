"""Choose the frames and where their results go, and trace them."""

from pathlib import Path

from CornealNerveSegLib.logic import CornealNerveSegLogic
from slenderseg.scene.job_panel import JobPanel
from slenderseg.scene.panel_context import PanelContext
from slenderseg.scene.worker import Job

_PATHS = ("frames", "output", "table")


class RunPanel(JobPanel):
    logic: CornealNerveSegLogic

    def __init__(self, context: PanelContext) -> None:
        super().__init__(context)
        ui, folder, file = self.ui, context.ask_for_folder, context.ask_for_file
        context.on_click(ui.framesButton, lambda: self._set("frames", folder("Choose the folder of frames")))
        context.on_click(ui.outputButton, lambda: self._set("output", folder("Choose a folder for the results")))
        context.on_click(
            ui.tableButton, lambda: self._set("table", file("Choose the frames table", "Tables (*.csv *.tsv *.txt)"))
        )
        context.on_click(ui.noTableButton, lambda: self.logic.settings().SetParameter("table", ""))
        context.on_click(ui.sampleButton, self._write_samples)
        ui.scaleBox.connect(
            "valueChanged(double)", lambda value: self.logic.settings().SetParameter("scale", str(value))
        )

    def refresh(self) -> None:
        super().refresh()
        for name in _PATHS:
            getattr(self.ui, f"{name}Edit").text = str(self.context.path_setting(name) or "")
        if self.ui.scaleBox.value != (scale := float(self.logic.settings().GetParameter("scale") or 0)):
            self.ui.scaleBox.value = scale

    def has_input(self) -> bool:
        return all(map(self.context.path_setting, _PATHS[:2]))

    def start_job(self, device: str, model: Path | None) -> Job:
        frames, output, table = map(self.context.path_setting, _PATHS)
        return self.logic.start(frames, output, self.ui.scaleBox.value or None, table, device, model)

    def take_result(self, job: Job) -> None:
        study = self.logic.finish()
        failed = f" {len(study.failures)} could not be read." * bool(study.failures)
        self.context.say(
            f"Traced {len(study.frames)} frames on the {'CPU' if study.run['device'] == 'cpu' else 'GPU'}.{failed}"
        )
        self.logic.show(0)

    def _set(self, name: str, path: Path | None) -> None:
        if path:
            self.logic.settings().SetParameter(name, str(path))

    def _write_samples(self) -> None:
        if folder := self.context.ask_for_folder("Choose a folder for the simulated frames and their results"):
            self.logic.write_samples(folder / "simulated frames")
            self._set("frames", folder / "simulated frames")
            self._set("output", folder / "simulated results")
