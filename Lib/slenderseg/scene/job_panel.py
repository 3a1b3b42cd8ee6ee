"""The part of a panel that installs what is missing, runs the worker, and shows its progress."""

from abc import ABC, abstractmethod
from pathlib import Path

import qt

from slenderseg.scene import installation
from slenderseg.scene.panel_context import EXPECTED_ERRORS, PanelContext
from slenderseg.scene.worker import Job

DEVICES = ("auto", "cpu", "cuda")


class JobPanel(ABC):
    def __init__(self, context: PanelContext) -> None:
        self.context, self.ui, self.logic = context, context.ui, context.logic
        self._is_installing, self._lines_shown = False, 0
        self._timer = qt.QTimer()
        self._timer.interval = 150
        self._timer.connect("timeout()", self._poll)
        context.on_click(self.ui.segmentButton, self._segment)
        context.on_click(self.ui.cancelButton, self.cancel)
        context.on_click(self.ui.modelButton, self._choose_model)
        context.on_click(self.ui.defaultModelButton, lambda: self.logic.settings().SetParameter("model", ""))
        self.ui.deviceBox.connect(
            "activated(int)", lambda index: self.logic.settings().SetParameter("device", DEVICES[index])
        )

    @abstractmethod
    def has_input(self) -> bool:
        """Without any, `start_job` is called at once, to say what is missing."""

    @abstractmethod
    def start_job(self, device: str, model: Path | None) -> Job: ...

    @abstractmethod
    def take_result(self, job: Job) -> None: ...

    def refresh(self) -> None:
        is_busy, model = self.logic.job is not None, self.context.path_setting("model")
        self.ui.segmentButton.enabled = not is_busy
        self.ui.cancelButton.visible = self.ui.progressBar.visible = is_busy
        self.ui.modelEdit.text = str(model or "")
        self.ui.defaultModelButton.enabled = model is not None
        self.ui.deviceBox.currentIndex = DEVICES.index(self._device())

    def cancel(self, message: str = "Cancelled.") -> None:
        self._timer.stop()
        if self.logic.job:
            self.logic.cancel()
            self.context.say(message)

    def _device(self) -> str:
        device = self.logic.settings().GetParameter("device")
        return device if device in DEVICES else "auto"

    def _choose_model(self) -> None:
        if path := self.context.ask_for_file("Choose a model", "Models (*.safetensors)"):
            self.logic.settings().SetParameter("model", str(path))

    def _segment(self) -> None:
        missing = installation.missing_packages() if self.has_input() else []
        if not missing:
            self._start_segmenting()
        elif self.context.agrees(
            f"Segmenting needs {' and '.join(missing)}, which Slicer does not include. Download and install them now? "
            "With a GPU, torch takes several gigabytes. No image leaves this computer."
        ):
            self._watch(self.logic.start_installing(missing), is_installing=True)
        else:
            self.context.say("Nothing was installed. Results can still be opened and corrected.")

    def _start_segmenting(self) -> None:
        self._watch(self.start_job(self._device(), self.context.path_setting("model")), is_installing=False)

    def _watch(self, job: Job, is_installing: bool) -> None:
        self._is_installing, self._lines_shown = is_installing, 0
        # With no maximum the bar only shows that something is happening.
        self.ui.progressBar.maximum = 0 if is_installing else 100
        self._show(job)
        self._timer.start()

    def _show(self, job: Job) -> None:
        for line in job.log[self._lines_shown :]:
            self.ui.logText.appendPlainText(line)
        self._lines_shown = len(job.log)
        self.ui.progressBar.value = round(100 * job.share)
        self.context.say(f"{job.step}...")

    def _poll(self) -> None:
        job = self.logic.job
        if job is None:
            self._timer.stop()
            return
        try:
            is_running = self.logic.is_running()
        except EXPECTED_ERRORS as error:
            self._timer.stop()
            self._show(job)
            self.context.refresh()
            advice = "The packages could not be installed. Check the network or proxy.\n" * self._is_installing
            self.context.complain(advice + str(error))
            return
        self._show(job)
        if not is_running:
            self._timer.stop()
            self.context.run(lambda: self._finish(job))

    def _finish(self, job: Job) -> None:
        if self._is_installing:
            self.logic.cancel()
            self._start_segmenting()
        else:
            self.take_result(job)
