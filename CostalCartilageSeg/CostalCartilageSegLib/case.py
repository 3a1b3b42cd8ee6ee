"""One result in the scene: its measures, its corrections and their history."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from CostalCartilageSegLib.nodes import ResultNodes, add_result_node
from slenderseg.cartilage import corrections
from slenderseg.cartilage.anatomy import NAMES
from slenderseg.cartilage.annotation import Annotation, annotation_of
from slenderseg.cartilage.findings import Findings, examine
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.measures import cage_scale, middle_of
from slenderseg.cartilage.review import BRUSHED_TAG, is_reviewed
from slenderseg.cartilage.unfolding import chest_axis
from slenderseg.scene.volumes import Node

_UNDO_STEPS = 50


class Case:
    """Any change to the nodes counts as an edit, whoever makes it: the Segment Editor, a drag or a script."""

    def __init__(self, segmentation: Node) -> None:
        self.nodes = ResultNodes(segmentation)
        self._annotation = self.nodes.read().restamped(self.nodes.ct())
        self._undo: list[Annotation] = []
        self._redo: list[Annotation] = []
        self._measure()

    @classmethod
    def create(cls, volume: Node, segmentation: Segmentation) -> "Case":
        """New nodes for labels on the volume's grid. Earlier results stay as they are."""
        nodes = ResultNodes(add_result_node(volume))
        nodes.write(annotation_of(segmentation), list(NAMES))
        nodes.segmentation.CreateClosedSurfaceRepresentation()
        return cls(nodes.segmentation)

    @property
    def segmentation(self) -> Node:
        return self.nodes.segmentation

    def curve(self, name: str) -> Node | None:
        return self.nodes.curve(name)

    @property
    def findings(self) -> Findings:
        """Of the voxels as they are now: measured again if they were edited."""
        if self.out_of_date() or not self._has_measured_reviews():
            self._measure()
        return self.last_findings

    @property
    def annotation(self) -> Annotation:
        """As it is in the scene now."""
        stored = self.nodes.read()
        now = stored.restamped(self.nodes.ct())
        if now.tags != stored.tags:
            self.nodes.write(now, [])
        if not now.is_same_work_as(self._annotation):
            self._remember()
        self._annotation = now
        self.nodes.colour_curves(self._stale(), list(now.lines_mm))
        return now

    def out_of_date(self) -> list[str]:
        """The cartilages that `last_findings` and the curves no longer describe."""
        _ = self.annotation
        return self._stale()

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    def undo(self) -> None:
        self._step(self._undo, self._redo)

    def redo(self) -> None:
        self._step(self._redo, self._undo)

    def swap(self, name: str, other: str) -> None:
        self._apply(corrections.swap(self.annotation, name, other))

    def renumber(self, name: str, new_name: str) -> None:
        """If `new_name` has voxels, the two become one."""
        self._apply(corrections.renumber(self.annotation, name, new_name))

    def shift(self, side: str, by: int) -> None:
        self._apply(corrections.shift(self.annotation, side, by))

    def mark_absent(self, name: str) -> None:
        self._apply(corrections.mark_absent(self.annotation, name))

    def mark_reviewed(self, names: list[str], reviewed: bool = True) -> None:
        self._apply(corrections.mark_reviewed(self.annotation, names, reviewed))

    def set_line(self, name: str, points_mm: np.ndarray) -> None:
        """Replace the cartilage's curve by LPS points, to regrow or split from."""
        annotation = self.annotation
        self._remember()
        self._annotation = replace(annotation, lines_mm=annotation.lines_mm | {name: points_mm})
        self._write_curves()

    def has_brush_work(self, name: str) -> bool:
        annotation = self.annotation
        return BRUSHED_TAG in annotation.tags[name] and len(annotation.voxels[name]) > 0

    def regrow(self, name: str) -> None:
        """From its curve. It replaces brush work, and changes no other cartilage."""
        annotation, ct = self.annotation, self.nodes.ct()
        # Tubes are sized for an adult; a smaller chest gets narrower ones.
        scale = min(1.0, 1.15 * cage_scale(self.last_findings.cartilages.values()))
        self._apply(corrections.regrow(annotation, ct, name, self._line(name), chest_axis(ct), scale))

    def split_off(self, name: str) -> None:
        """Take what lies along its curve from the cartilage that it was merged with."""
        self._apply(corrections.split_off(self.annotation, self.nodes.ct(), name, self._line(name)))

    def _line(self, name: str) -> np.ndarray:
        measured = self.last_findings.cartilages[name].centerline_mm
        return self._annotation.lines_mm.get(name, np.zeros((0, 3)) if measured is None else measured)

    def _apply(self, annotation: Annotation) -> None:
        self._remember()
        self._become(annotation.restamped(self.nodes.ct()))

    def _step(self, source: list[Annotation], target: list[Annotation]) -> None:
        now = self.annotation
        if source:
            target.append(now)
            self._become(source.pop())

    def _become(self, annotation: Annotation) -> None:
        self.nodes.write(annotation, annotation.reshaped_since(self._annotation))
        self._annotation = annotation
        self._measure()

    def _remember(self) -> None:
        self._undo[:] = [*self._undo[1 - _UNDO_STEPS :], self._annotation]
        self._redo.clear()

    def _stale(self) -> list[str]:
        return self._annotation.reshaped_since(self._measured) if self.nodes.ct() is self._measured_ct else list(NAMES)

    def _has_measured_reviews(self) -> bool:
        cartilages = self.last_findings.cartilages
        return all(cartilages[name].reviewed == is_reviewed(tags) for name, tags in self._annotation.tags.items())

    def _measure(self) -> None:
        ct = self.nodes.ct()
        segmentation = self._annotation.segmentation(ct)
        self.labels: sitk.Image = segmentation.labels
        self.last_findings: Findings = examine(ct, segmentation)
        self._annotation = self._measured = replace(self._annotation, tags=self.last_findings.tags)
        self._measured_ct = ct
        self.nodes.write(self._annotation, [])
        self._write_curves()
        found = self.last_findings.found
        self.nodes.write_numbers(
            {cartilage.name + "?" * bool(cartilage.doubts): middle_of(cartilage) for cartilage in found}
        )

    def _write_curves(self) -> None:
        lines = {name: c.centerline_mm for name, c in self.last_findings.cartilages.items()}
        # Every other point, about 6 mm apart: closer ones are hard to drag.
        handles = {
            name: np.vstack([line[0], line[2:-2:2], line[-1]]) for name, line in lines.items() if line is not None
        }
        self.nodes.write_curves(handles, self._annotation.lines_mm)
        self.nodes.colour_curves(self._stale(), list(self._annotation.lines_mm))
