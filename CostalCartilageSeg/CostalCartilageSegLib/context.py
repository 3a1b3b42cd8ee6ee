"""What the sections of the panel share."""

from collections.abc import Callable
from typing import Any

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.logic import CostalCartilageSegLogic
from slenderseg.errors import InputError
from slenderseg.scene.panel_context import PanelContext


class Context(PanelContext):
    logic: CostalCartilageSegLogic

    def __init__(self, form: Any, logic: CostalCartilageSegLogic, refresh: Callable[[], None]) -> None:
        super().__init__(form, logic, refresh, "Costal cartilage")
        self.cases: dict[Any, Case] = {}
        """By segmentation node, so that each keeps its undo steps."""
        self.case: Case | None = None
        self.chosen = "R7"

    def current(self) -> Case:
        if self.case is None:
            raise InputError("No result is chosen. Segment a CT, or open a result.")
        return self.case

    def show_case(self, case: Case) -> None:
        self.cases[case.segmentation] = case
        self.ui.resultSelector.setCurrentNode(case.segmentation)
