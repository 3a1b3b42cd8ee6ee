"""What the sections of the panel share."""

import html
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.logic import CostalCartilageSegLogic
from slenderseg.errors import InputError
from slenderseg.scene.worker import JobError

TITLE = "Costal cartilage"
EXPECTED_ERRORS = (InputError, JobError, OSError)


@contextmanager
def cursor(shape: Any) -> Iterator[None]:
    """`slicer.util.WaitCursor` runs the event loop, which would let a second click in before the first is done."""
    qt.QApplication.setOverrideCursor(shape)
    try:
        yield
    finally:
        qt.QApplication.restoreOverrideCursor()


class Context:
    def __init__(self, form: Any, logic: CostalCartilageSegLogic, refresh: Callable[[], None]) -> None:
        self.ui, self.logic, self.refresh = slicer.util.childWidgetVariables(form), logic, refresh
        self.cases: dict[Any, Case] = {}
        """By segmentation node, so that each keeps its undo steps."""
        self.case: Case | None = None
        self.chosen = "R7"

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

    def current(self) -> Case:
        if self.case is None:
            raise InputError("No result is chosen. Segment a CT, or open a result.")
        return self.case

    def show_case(self, case: Case) -> None:
        self.cases[case.segmentation] = case
        self.ui.resultSelector.setCurrentNode(case.segmentation)

    def say(self, message: str) -> None:
        self.ui.statusLabel.text = message

    def complain(self, message: str) -> None:
        self.say(message)
        slicer.util.errorDisplay(_as_text(message), TITLE)

    def agrees(self, question: str) -> bool:
        with cursor(qt.Qt.ArrowCursor):
            return bool(slicer.util.confirmYesNoDisplay(_as_text(question), TITLE))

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


def _as_text(message: str) -> str:
    """A message box would take a name like <b> for markup."""
    return "<qt>" + html.escape(message, quote=False).replace("\n", "<br>") + "</qt>"
