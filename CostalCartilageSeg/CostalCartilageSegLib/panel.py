"""The whole panel: joins the sections, and keeps them true to the scene."""

from typing import Any

import qt
import slicer

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.context import Context
from CostalCartilageSegLib.correction_panel import CorrectionPanel
from CostalCartilageSegLib.editor_panel import EditorPanel
from CostalCartilageSegLib.export_panel import ExportPanel
from CostalCartilageSegLib.folder_panel import FolderPanel
from CostalCartilageSegLib.logic import CostalCartilageSegLogic
from CostalCartilageSegLib.nodes import RESULT_ATTRIBUTE, edit_events
from CostalCartilageSegLib.picture_panel import PicturePanel
from CostalCartilageSegLib.plan_panel import PlanPanel
from CostalCartilageSegLib.review_panel import ReviewPanel
from CostalCartilageSegLib.run_panel import RunPanel
from slenderseg.cartilage.anatomy import NAMES
from slenderseg.cartilage.measures import middle_of, points_along
from slenderseg.errors import InputError
from slenderseg.scene import views
from slenderseg.scene.volumes import Node


class Panel:
    def __init__(self, form: Any, logic: CostalCartilageSegLogic) -> None:
        self.context = context = Context(form, logic, self.refresh)
        self.ui, self.scene = context.ui, logic.scene
        self._is_refreshing, self._is_entered = False, True
        self._shown: Case | None = None
        self._watched = slicer.util.VTKObservationMixin()
        # Edits come in bursts, and some inside Slicer's own updates; the panel follows once they have settled.
        self._settled = qt.QTimer()
        self._settled.setSingleShot(True)
        self._settled.interval = 250
        self._settled.connect("timeout()", self.refresh)

        self.running, self.folders, self.export = RunPanel(context), FolderPanel(context), ExportPanel(context)
        self.review, self.pictures = ReviewPanel(context), PicturePanel(context, self.choose)
        self.corrections, self.editor = CorrectionPanel(context, self.pictures, self.choose), EditorPanel(context)
        self.planning = PlanPanel(context)
        self.ui.resultSelector.addAttribute("vtkMRMLSegmentationNode", RESULT_ATTRIBUTE)
        for selector in (self.ui.volumeSelector, self.ui.resultSelector):
            selector.setMRMLScene(self.scene)
        self._restore_result()
        self.ui.resultSelector.connect("currentNodeChanged(vtkMRMLNode*)", lambda _node: self._result_changed())
        self.ui.table.connect("itemSelectionChanged()", self._row_chosen)

        self._scene_events = slicer.util.VTKObservationMixin()
        self._scene_events.addObserver(self.scene, self.scene.StartCloseEvent, self._scene_closing)
        self._scene_events.addObserver(self.scene, self.scene.EndImportEvent, self._scene_loaded)
        for event in (self.scene.EndCloseEvent, self.scene.NodeRemovedEvent):
            self._scene_events.addObserver(self.scene, event, self._changed)
        self.refresh()

    def enter(self) -> None:
        self._is_entered = True
        self.refresh()
        if (case := self.context.case) and not views.is_shown(case.nodes.volume):
            self._shown = None
            self._show_in_views(case)

    def exit(self) -> None:
        self._is_entered = False
        self.corrections.stop_drawing()
        self.editor.leave()

    def close(self) -> None:
        self.running.cancel()
        self._watched.removeObservers()
        self._scene_events.removeObservers()
        self.ui.resultSelector.blockSignals(True)
        self._settled.stop()

    def choose(self, name: str) -> None:
        """Make `name` the cartilage that the buttons act on, and take the views there."""
        case = self.context.current()
        self.corrections.stop_drawing()
        self.context.chosen = name
        self.editor.show_chosen()
        cartilage = case.last_findings.cartilages[name]
        if cartilage.volume_ml:
            views.look_at(self.scene, middle_of(cartilage))

    def refresh(self) -> None:
        if self._is_refreshing or self.scene.IsBatchProcessing():
            return
        self._is_refreshing = True
        try:
            self._show_result()
            for section in (self.running, self.folders, self.export):
                section.refresh()
        finally:
            self._is_refreshing = False
            self._settled.stop()

    def _show_result(self) -> None:
        context, node = self.context, self.ui.resultSelector.currentNode()
        context.cases = {known: case for known, case in context.cases.items() if known.GetScene()}
        try:
            if node is None:
                raise InputError("")
            case = context.case = context.cases.get(node) or context.cases.setdefault(node, Case(node))
            annotation, out_of_date = case.annotation, case.out_of_date()
        except InputError as reason:
            context.case = None
            self.corrections.stop_drawing()
            self.review.clear(str(reason))
            self.pictures.clear()
            self.editor.clear()
        else:
            self.review.show(annotation, out_of_date)
            self.review.show_chosen(annotation, out_of_date)
            self.pictures.show(annotation, out_of_date)
            self.corrections.show(annotation)
            self.editor.show()
        self.planning.show(context.case)
        self._watch(node)
        self.ui.correctSection.enabled = self.ui.table.enabled = context.case is not None
        self._show_in_views(context.case)

    def _show_in_views(self, case: Case | None) -> None:
        """One result at a time, on its own CT: another patient's outlines must not lie over it."""
        if case is not self._shown:
            self.corrections.stop_drawing()
            views.show_alone(self.scene, case and case.segmentation)
            if case:
                self.context.logic.settings().SetNodeReferenceID("result", case.segmentation.GetID())
                self.ui.volumeSelector.setCurrentNode(case.nodes.volume)
                views.show_volume(case.nodes.volume)
                if found := case.last_findings.found:
                    views.look_at(self.scene, points_along(found).mean(axis=0))
        self._shown = case
        if case:
            case.nodes.bring_forward(self.context.chosen)

    def _watch(self, segmentation: Node | None) -> None:
        self._watched.removeObservers()
        for node, event in edit_events(segmentation) if segmentation else []:
            self._watched.addObserver(node, event, self._changed)

    def _changed(self, *_: object) -> None:
        if self._is_entered:
            self._settled.start()

    def _result_changed(self) -> None:
        """The selector also speaks while nodes are half made or half removed, so the panel waits for them."""
        self.context.case = None
        self._changed()

    def _row_chosen(self) -> None:
        row = self.ui.table.currentRow()
        if row >= 0 and not self._is_refreshing:
            self.context.run(lambda: self.choose(NAMES[row]))

    def _restore_result(self) -> None:
        if node := self.context.logic.settings().GetNodeReference("result"):
            self.ui.resultSelector.setCurrentNode(node)

    def _scene_loaded(self, *_: object) -> None:
        self._restore_result()
        self._changed()

    def _scene_closing(self, *_: object) -> None:
        self.running.cancel("The scene was closed, so the run was stopped.")
        self.editor.clear()
        self._watched.removeObservers()
        self.context.case, self.context.cases, self._shown = None, {}, None
