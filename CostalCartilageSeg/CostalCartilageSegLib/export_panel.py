"""Write the result's files, and add it to a training set."""

from CostalCartilageSegLib.context import Context
from slenderseg.cartilage.result_files import SEGMENTATION_NAME


class ExportPanel:
    def __init__(self, context: Context) -> None:
        self.context, self.ui, self.logic = context, context.ui, context.logic
        context.on_click(self.ui.exportButton, self._export)
        context.on_click(self.ui.trainingFolderButton, context.choose_training_set)
        context.on_click(self.ui.trainingButton, self._add_to_training_set)

    def refresh(self) -> None:
        self.ui.exportButton.enabled = self.ui.trainingButton.enabled = self.context.case is not None
        self.context.show_training_set()

    def _export(self) -> None:
        folder = self.context.ask_for_folder("Choose a folder for the result")
        if folder and (
            not (folder / SEGMENTATION_NAME).exists() or self.context.agrees(f"Replace the result in {folder}?")
        ):
            self.logic.export(self.context.current(), folder)
            self._report(f"Exported to {folder}.")

    def _add_to_training_set(self) -> None:
        if folder := self.context.path_setting("training set") or self.context.choose_training_set():
            case = self.context.current()
            added = self.logic.add_to_training_set(case, folder)
            count = sum(cartilage.reviewed for cartilage in case.findings.found)
            self._report(f"Added as {added.name}, with {count} reviewed cartilages.")

    def _report(self, message: str) -> None:
        self.context.say(message)
        self.ui.exportLabel.text = message
