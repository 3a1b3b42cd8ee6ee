"""What the sections of a module's panel share: its widgets, its actions and its dialogs."""

import html
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer

from slenderseg.errors import InputError
from slenderseg.scene.logic import WorkerLogic
from slenderseg.scene.worker import JobError

EXPECTED_ERRORS = (InputError, JobError, OSError)


@contextmanager
def cursor(shape: Any) -> Iterator[None]:
    """`slicer.util.WaitCursor` runs the event loop, which would let a second click in before the first is done."""
    qt.QApplication.setOverrideCursor(shape)
    try:
        yield
    finally:
        qt.QApplication.restoreOverrideCursor()


class PanelContext:
    def __init__(self, form: Any, logic: WorkerLogic, refresh: Callable[[], None], title: str) -> None:
        self.ui, self.logic, self.refresh, self._title = slicer.util.childWidgetVariables(form), logic, refresh, title

    def on_click(self, button: Any, action: Callable[[], object]) -> None:
        button.connect("clicked()", lambda: self.run(action))

    def run(self, action: Callable[[], object]) -> None:
        """Whatever happens, the panel shows the scene's true state afterwards."""
        try:
            try:
                with cursor(qt.Qt.WaitCursor):
                    action()
            finally:
                self.refresh()
        except EXPECTED_ERRORS as error:
            self.complain(str(error))

    def say(self, message: str) -> None:
        self.ui.statusLabel.text = message

    def complain(self, message: str) -> None:
        self.say(message)
        slicer.util.errorDisplay(_as_text(message), self._title)

    def agrees(self, question: str) -> bool:
        with cursor(qt.Qt.ArrowCursor):
            return bool(slicer.util.confirmYesNoDisplay(_as_text(question), self._title))

    def ask_for_folder(self, title: str, start: str = "") -> Path | None:
        with cursor(qt.Qt.ArrowCursor):
            chosen = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title, start)
        return Path(chosen) if chosen else None

    def ask_for_file(self, title: str, kinds: str) -> Path | None:
        with cursor(qt.Qt.ArrowCursor):
            chosen = qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), title, "", kinds)
        return Path(chosen) if chosen else None

    def path_setting(self, name: str) -> Path | None:
        text = self.logic.settings().GetParameter(name)
        return Path(text) if text else None

    def show_training_set(self) -> None:
        folder, ui = self.path_setting("training set"), self.ui
        ui.trainingFolderEdit.text = str(folder or "")
        ui.commandLabel.visible = ui.commandText.visible = folder is not None
        command = self.logic.training_command(folder, self.path_setting("model")) if folder else ""
        if ui.commandText.plainText != command:
            ui.commandText.plainText = command

    def choose_training_set(self) -> Path | None:
        if folder := self.ask_for_folder("Choose the folder of the training set"):
            self.logic.settings().SetParameter("training set", str(folder))
        return folder


def _as_text(message: str) -> str:
    """A message box would take a name like <b> for markup."""
    return "<qt>" + html.escape(message, quote=False).replace("\n", "<br>") + "</qt>"
