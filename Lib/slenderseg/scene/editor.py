"""Slicer's Segment Editor, embedded in a panel that chooses its nodes."""

from typing import Any

import slicer

from slenderseg.scene.volumes import Node


class EmbeddedEditor:
    def __init__(self, section: Any, scene: Node, module: str, undo_steps: int) -> None:
        self.scene, self._module = scene, module
        self.editor = slicer.qMRMLSegmentEditorWidget()
        self.editor.segmentationNodeSelectorVisible = False
        self.editor.sourceVolumeNodeSelectorVisible = False
        self.editor.switchToSegmentationsButtonVisible = False
        self.editor.specifyGeometryButtonVisible = False
        # Its hidden selector moves on when a node is deleted, and would then show another patient's scan.
        self.editor.autoShowSourceVolumeNode = False
        self.editor.undoEnabled = undo_steps > 0
        self.editor.maximumNumberOfUndoStates = undo_steps
        self._use_own_settings()
        self.editor.setMRMLScene(scene)
        section.layout().addWidget(self.editor)

    def edit(self, segmentation: Node, volume: Node) -> None:
        self._use_own_settings()
        # The editor's hidden selectors choose nodes by themselves, so both are set every time.
        self.editor.setSegmentationNode(segmentation)
        self.editor.setSourceVolumeNode(volume)

    def set_brush(self, diameter: float) -> None:
        """In the scene's units, in place of a share of the screen."""
        node = self._use_own_settings()
        node.SetAttribute("BrushDiameterIsRelative", "0")
        node.SetAttribute("BrushAbsoluteDiameter", str(diameter))

    def clear(self) -> None:
        if self.editor.segmentationNode():
            self.leave()
            self.editor.setSegmentationNode(None)

    def leave(self) -> None:
        self.editor.setActiveEffect(None)
        self.editor.removeViewObservations()

    def _use_own_settings(self) -> Node:
        node = self.scene.GetSingletonNode(self._module, "vtkMRMLSegmentEditorNode")
        if node is None:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag(self._module)
            node = self.scene.AddNode(node)
        self.editor.setMRMLSegmentEditorNode(node)
        return node
