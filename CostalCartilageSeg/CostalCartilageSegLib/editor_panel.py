"""Slicer's Segment Editor, embedded and kept on the chosen cartilage."""

import slicer

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.context import Context

_SINGLETON_TAG = "CostalCartilageSeg"


class EditorPanel:
    def __init__(self, context: Context) -> None:
        self.context, self.scene = context, context.logic.scene
        self._shown: Case | None = None
        self.editor = slicer.qMRMLSegmentEditorWidget()
        self.editor.segmentationNodeSelectorVisible = False
        self.editor.sourceVolumeNodeSelectorVisible = False
        self.editor.switchToSegmentationsButtonVisible = False
        self.editor.specifyGeometryButtonVisible = False
        # The panel's Undo covers brush strokes too; two histories would each restore what the other removed.
        self.editor.undoEnabled = False
        self.editor.maximumNumberOfUndoStates = 0
        self._use_own_settings()
        self.editor.setMRMLScene(self.scene)
        context.ui.editorSection.layout().addWidget(self.editor)

    def show(self) -> None:
        case = self.context.current()
        self._use_own_settings()
        # The editor's hidden selectors choose nodes by themselves, so both are set every time.
        self.editor.setSegmentationNode(case.segmentation)
        self.editor.setSourceVolumeNode(case.nodes.volume)
        if case is not self._shown:
            self._shown = case
            self.show_chosen()

    def show_chosen(self) -> None:
        for segment in self.context.current().nodes.segments()[self.context.chosen][:1]:
            self.editor.setCurrentSegmentID(segment.id)

    def clear(self) -> None:
        self._shown = None
        if self.editor.segmentationNode():
            self.leave()
            self.editor.setSegmentationNode(None)

    def leave(self) -> None:
        self.editor.setActiveEffect(None)
        self.editor.removeViewObservations()

    def _use_own_settings(self) -> None:
        node = self.scene.GetSingletonNode(_SINGLETON_TAG, "vtkMRMLSegmentEditorNode")
        if node is None:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag(_SINGLETON_TAG)
            node = self.scene.AddNode(node)
        self.editor.setMRMLSegmentEditorNode(node)
