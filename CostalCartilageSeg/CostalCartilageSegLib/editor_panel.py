"""The Segment Editor, kept on the chosen cartilage."""

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.context import Context
from slenderseg.scene.editor import EmbeddedEditor


class EditorPanel(EmbeddedEditor):
    def __init__(self, context: Context) -> None:
        # The panel's Undo covers brush strokes too; two histories would each restore what the other removed.
        super().__init__(context.ui.editorSection, context.logic.scene, context.logic.module, undo_steps=0)
        self.context = context
        self._shown: Case | None = None

    def show(self) -> None:
        case = self.context.current()
        self.edit(case.segmentation, case.nodes.volume)
        if case is not self._shown:
            self._shown = case
            self.show_chosen()

    def show_chosen(self) -> None:
        for segment in self.context.current().nodes.segments()[self.context.chosen][:1]:
            self.editor.setCurrentSegmentID(segment.id)

    def clear(self) -> None:
        self._shown = None
        super().clear()
