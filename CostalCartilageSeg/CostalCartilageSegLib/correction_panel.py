"""The buttons that correct the chosen cartilage."""

from collections.abc import Callable

import numpy as np

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.context import Context
from CostalCartilageSegLib.picture_panel import PicturePanel
from slenderseg.cartilage.anatomy import NAMES
from slenderseg.cartilage.annotation import Annotation
from slenderseg.cartilage.review import is_reviewed
from slenderseg.scene import markups


class CorrectionPanel:
    def __init__(self, context: Context, pictures: PicturePanel, choose: Callable[[str], None]) -> None:
        self.context, self.ui, self._pictures, self._choose = context, context.ui, pictures, choose
        self.ui.otherBox.addItems(list(NAMES))
        actions: dict[str, Callable[[Case, str], object]] = {
            "drawButton": self._draw,
            "regrowButton": self._regrow,
            "splitButton": Case.split_off,
            "renumberButton": self._renumber,
            "swapButton": lambda case, name: case.swap(name, self.ui.otherBox.currentText),
            "shiftUpButton": lambda case, name: case.shift(name[0], -1),
            "shiftDownButton": lambda case, name: case.shift(name[0], 1),
            "absentButton": self._mark_absent,
            "reviewedButton": self._toggle_reviewed,
            "allReviewedButton": self._review_all,
            "undoButton": lambda case, _name: case.undo(),
            "redoButton": lambda case, _name: case.redo(),
            "updateButton": lambda case, _name: case.findings,
        }
        for button, action in actions.items():
            context.on_click(getattr(self.ui, button), self._on_chosen(action))

    def show(self, annotation: Annotation) -> None:
        case, name = self.context.current(), self.context.chosen
        side = "left" if name[0] == "L" else "right"
        self.ui.drawButton.text = f"Draw line for {name}"
        self.ui.drawHintLabel.visible = self._pictures.is_drawing
        self.ui.renumberButton.text, self.ui.swapButton.text = f"Renumber {name} to it", f"Swap {name} with it"
        self.ui.shiftUpButton.text, self.ui.shiftDownButton.text = f"All {side} numbers -1", f"All {side} numbers +1"
        self.ui.reviewedButton.text = (
            f"{name} not reviewed" if is_reviewed(annotation.tags[name]) else f"{name} is reviewed"
        )
        self.ui.absentButton.text = f"{name} is absent"
        self.ui.undoButton.enabled, self.ui.redoButton.enabled = case.can_undo, case.can_redo

    def stop_drawing(self) -> None:
        if self._pictures.is_drawing:
            self._pictures.stop_drawing()
            markups.stop_placing(self.context.logic.scene)

    def _on_chosen(self, action: Callable[[Case, str], object]) -> Callable[[], None]:
        def act() -> None:
            self.stop_drawing()
            action(self.context.current(), self.context.chosen)

        return act

    def _draw(self, case: Case, name: str) -> None:
        case.set_line(name, np.zeros((0, 3)))
        self._pictures.start_drawing()
        markups.start_placing(case.curve(name))

    def _regrow(self, case: Case, name: str) -> None:
        if not case.has_brush_work(name) or self.context.agrees(
            f"Regrowing replaces your brush work on {name}. Go on?"
        ):
            case.regrow(name)

    def _renumber(self, case: Case, name: str) -> None:
        new_name, voxels = self.ui.otherBox.currentText, case.annotation.voxels
        would_merge = new_name != name and len(voxels[name]) and len(voxels[new_name])
        if not would_merge or self.context.agrees(f"There is a {new_name} already. Merge {name} into it?"):
            case.renumber(name, new_name)
            self._choose(new_name)

    def _mark_absent(self, case: Case, name: str) -> None:
        if not len(case.annotation.voxels[name]) or self.context.agrees(f"This erases the voxels of {name}. Go on?"):
            case.mark_absent(name)

    def _toggle_reviewed(self, case: Case, name: str) -> None:
        case.mark_reviewed([name], not is_reviewed(case.annotation.tags[name]))

    def _review_all(self, case: Case, _name: str) -> None:
        missing = case.findings.perhaps_missed
        if not missing or self.context.agrees(f"This also confirms that {', '.join(missing)} is absent. Go on?"):
            case.mark_reviewed(list(NAMES))
