"""Open what the command line wrote, and step through a folder of results."""

from dataclasses import dataclass
from pathlib import Path

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.context import Context
from CostalCartilageSegLib.plan_nodes import PlanNodes
from slenderseg.cartilage.annotation import Annotation
from slenderseg.cartilage.result_folders import results_in
from slenderseg.scene import views


@dataclass(frozen=True)
class _Opened:
    case: Case
    folder: Path
    as_opened: Annotation
    brought_its_ct: bool


class FolderPanel:
    def __init__(self, context: Context) -> None:
        self.context, self.ui, self.logic = context, context.ui, context.logic
        self._folders: list[Path] = []
        self._place = 0
        self._opened: _Opened | None = None
        context.on_click(self.ui.openButton, self._open_folder)
        context.on_click(self.ui.previousButton, lambda: self._go_to(self._place - 1))
        context.on_click(self.ui.nextButton, lambda: self._go_to(self._place + 1))

    def refresh(self) -> None:
        self.ui.previousButton.enabled = self._place > 0
        self.ui.nextButton.enabled = self._place + 1 < len(self._folders)
        self.ui.placeLabel.text = f"{self._place + 1} of {len(self._folders)}" if self._folders else ""

    def _open_folder(self) -> None:
        if folder := self.context.ask_for_folder("Choose a result, or a folder of results"):
            self._folders, self._opened = results_in(folder), None
            self._go_to(0)

    def _go_to(self, place: int) -> None:
        """The place moves even if the result cannot be opened, so that one bad result does not bar the rest."""
        self._leave()
        self._place, folder, volume = place, self._folders[place], self.ui.volumeSelector.currentNode()
        case = self.logic.open_result(folder, volume)
        self._opened = _Opened(case, folder, case.annotation, case.nodes.volume is not volume)
        self.context.show_case(case)
        self.context.say(f"Opened {folder}.")

    def _leave(self) -> None:
        """Free the scene of the last result, unless it holds work that is saved nowhere else."""
        opened = self._opened
        if opened and opened.case.segmentation.GetScene():
            case = opened.case
            is_saved = case.annotation.is_same_work_as(opened.as_opened)
            question = f"Save your corrections into {opened.folder}? If not, they stay in the scene."
            if not is_saved and self.context.agrees(question):
                self.logic.export(case, opened.folder)
                is_saved = True
            self.ui.resultSelector.setCurrentNode(None)
            is_only_result = sum(other.nodes.is_of(case.nodes.volume) for other in self.context.cases.values()) == 1
            has_more = case.nodes.unnamed_segments() or case.annotation.lines_mm or PlanNodes(case.segmentation).read()
            if is_saved and not has_more:
                volume = case.nodes.volume
                views.remove_folder_of(case.segmentation)
                if opened.brought_its_ct and is_only_result:
                    self.logic.scene.RemoveNode(volume)
        self._opened = None
