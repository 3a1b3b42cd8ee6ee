"""The whole panel: joins the sections, and keeps them true to the scene."""

from typing import Any

import qt
import slicer

from CornealNerveSegLib.frame_nodes import FrameNodes
from CornealNerveSegLib.logic import CornealNerveSegLogic
from CornealNerveSegLib.review_panel import ReviewPanel
from CornealNerveSegLib.run_panel import RunPanel
from slenderseg.errors import InputError
from slenderseg.nerves.study import RECORD_NAME
from slenderseg.scene import views
from slenderseg.scene.editor import EmbeddedEditor
from slenderseg.scene.panel_context import PanelContext

_EDITS = ("SourceRepresentationModified", "SegmentModified", "SegmentAdded", "SegmentRemoved")
_BRUSH_PX = 4


class Panel:
    def __init__(self, form: Any, logic: CornealNerveSegLogic) -> None:
        self.context = context = PanelContext(form, logic, self.refresh, "Corneal nerves")
        ui, scene = context.ui, logic.scene
        self.ui, self.logic, self.scene = ui, logic, scene
        self._is_refreshing, self._is_entered = False, True
        self._shown: FrameNodes | None = None
        self._watched, self._scene_events = slicer.util.VTKObservationMixin(), slicer.util.VTKObservationMixin()
        # Strokes come in bursts; the panel follows once they have settled.
        self._settled = qt.QTimer()
        self._settled.setSingleShot(True)
        self._settled.interval = 250
        self._settled.connect("timeout()", self.refresh)
        self.running, self.review = RunPanel(context), ReviewPanel(ui)
        self.editor = EmbeddedEditor(ui.editorSection, scene, logic.module, undo_steps=20)

        context.on_click(ui.openButton, self._open)
        context.on_click(ui.previousButton, lambda: logic.show(self._index - 1))
        context.on_click(ui.nextButton, lambda: logic.show(self._index + 1))
        context.on_click(ui.measureButton, logic.save)
        context.on_click(ui.useButton, lambda: logic.save(use=ui.useButton.text != "Leave out"))
        context.on_click(ui.discardButton, self._discard)
        context.on_click(ui.exportButton, self._export)
        context.on_click(ui.trainingFolderButton, context.choose_training_set)
        context.on_click(ui.trainingButton, self._add_to_training_set)
        ui.framesTable.connect("itemSelectionChanged()", self._row_chosen)
        self._scene_events.addObserver(scene, scene.StartCloseEvent, self._scene_closing)
        for event in (scene.EndImportEvent, scene.EndCloseEvent, scene.NodeRemovedEvent):
            self._scene_events.addObserver(scene, event, self._changed)
        self.refresh()

    def enter(self) -> None:
        self._is_entered, self._shown = True, None
        self.refresh()

    def exit(self) -> None:
        self._is_entered = False
        self.editor.leave()
        if self._shown:
            views.face_picture(self.scene, False)

    def close(self) -> None:
        self.running.cancel()
        self._watched.removeObservers()
        self._scene_events.removeObservers()
        self._settled.stop()

    def refresh(self) -> None:
        if self._is_refreshing or self.scene.IsBatchProcessing():
            return
        self._is_refreshing = True
        try:
            self._show_study()
            self.running.refresh()
            self.context.show_training_set()
        finally:
            self._is_refreshing = False
            self._settled.stop()

    @property
    def _index(self) -> int:
        return self.logic.index or 0

    def _show_study(self) -> None:
        study, index, nodes, is_edited, problem = None, None, None, False, ""
        try:
            study, index = self.logic.study, self.logic.index
            nodes = self.logic.nodes
            is_edited = nodes is not None and nodes.is_edited
        except InputError as error:
            nodes, problem = None, str(error)
        self.review.show(study, index, is_edited, problem)
        ui = self.ui
        ui.measureButton.enabled = is_edited
        ui.useButton.enabled = ui.discardButton.enabled = ui.trainingButton.enabled = nodes is not None
        ui.exportButton.enabled = study is not None
        self._watched.removeObservers()
        if nodes and nodes.volume:
            nodes.colour_curves(is_edited)
            self.editor.edit(nodes.segmentation, nodes.volume)
            for kind in _EDITS:
                self._watched.addObserver(nodes.segmentation, getattr(slicer.vtkSegmentation, kind), self._changed)
            if self._shown is None:
                self.editor.set_brush(_BRUSH_PX)
            if nodes is not self._shown and self._is_entered:
                views.show_alone(self.scene, nodes.segmentation)
                views.show_volume(nodes.volume)
                views.face_picture(self.scene, True)
                slicer.util.resetSliceViews()
        else:
            self.editor.clear()
        self._shown = nodes

    def _open(self) -> None:
        if folder := self.context.ask_for_folder("Choose the folder of a result"):
            self.logic.open_result(folder)
            self.context.say(f"Opened {folder}. Corrections are saved into it.")
            self.logic.show(0)

    def _row_chosen(self) -> None:
        row = self.ui.framesTable.currentRow()
        if row >= 0 and not self._is_refreshing:
            self.context.run(lambda: self.logic.show(row))

    def _discard(self) -> None:
        nodes = self.logic.nodes
        if nodes and (not nodes.is_edited or self.context.agrees("Discard the strokes since it was last measured?")):
            self.logic.show(self._index, keep_strokes=False)

    def _export(self) -> None:
        folder = self.context.ask_for_folder("Choose a folder for the copy")
        if folder and (not (folder / RECORD_NAME).exists() or self.context.agrees(f"Replace the result in {folder}?")):
            self.logic.export(folder)
            self.context.say(f"Exported to {folder}.")

    def _add_to_training_set(self) -> None:
        folder = self.context.path_setting("training set") or self.context.choose_training_set()
        if folder:
            self.context.say(f"Added as {self.logic.add_to_training_set(folder).name}.")

    def _changed(self, *_: object) -> None:
        if self._is_entered:
            self._settled.start()

    def _scene_closing(self, *_: object) -> None:
        self.running.cancel("The scene was closed, so the run was stopped.")
        self.editor.clear()
        self._watched.removeObservers()
        self.logic.forget()
