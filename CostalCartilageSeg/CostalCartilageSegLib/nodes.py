"""How an annotation is kept in the scene: a segmentation node, which refers to its CT and its curves."""

import json
from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from slenderseg.cartilage.anatomy import LABELS, NAMES, tint_of
from slenderseg.cartilage.annotation import NO_VOXELS, Annotation, is_same_line
from slenderseg.cartilage.label_files import cartilage_of
from slenderseg.cartilage.result_files import segment_of
from slenderseg.cartilage.review import TAGS
from slenderseg.errors import InputError
from slenderseg.io.segmentations import Segment
from slenderseg.io.volumes import as_hounsfield
from slenderseg.scene import markups, segments, views
from slenderseg.scene.volumes import Node, image_of

RESULT_ATTRIBUTE = "SlenderSeg.CartilageResult"
"""Marks our segmentation nodes. Its value is the format version."""
_FORMAT_VERSION = "1"
_CT_ROLE = "SlenderSegCt"
_CURVE_ROLE = "SlenderSegCenterline"
_NUMBERS_ROLE = "SlenderSegNumbers"
CUTS_ROLE, PIECE_ROLE = "SlenderSegCuts", "SlenderSegPiece"
_MEASURED_POINTS = "SlenderSeg.MeasuredPoints"
_OUT_OF_DATE_GREY, _DRAWN_WHITE = (0.5, 0.5, 0.5), (1.0, 1.0, 1.0)
_NO_POINTS = np.zeros((0, 3))


def add_result_node(volume: Node) -> Node:
    scene = volume.GetScene()
    node = slicer.vtkMRMLSegmentationNode()
    node.SetName(scene.GenerateUniqueName(f"{volume.GetName()} cartilages"))
    node.SetAttribute(RESULT_ATTRIBUTE, _FORMAT_VERSION)
    node.SetNodeReferenceID(_CT_ROLE, volume.GetID())
    scene.AddNode(node)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetOpacity2DFill(0.15)
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    views.group_under(volume, node)
    return node


def edit_events(segmentation: Node) -> Iterator[tuple[Node, int]]:
    """Each node of a result, with each event by which it tells of an edit."""
    for kind in ("SourceRepresentationModified", "SegmentModified", "SegmentAdded", "SegmentRemoved"):
        yield segmentation, getattr(slicer.vtkSegmentation, kind)
    yield segmentation, segmentation.TransformModifiedEvent
    if volume := segmentation.GetNodeReference(_CT_ROLE):
        for event in (vtk.vtkCommand.ModifiedEvent, volume.ImageDataModifiedEvent, volume.TransformModifiedEvent):
            yield volume, event
    for curve in filter(None, (segmentation.GetNodeReference(_CURVE_ROLE + name) for name in NAMES)):
        for event in (curve.PointModifiedEvent, curve.PointRemovedEvent, curve.PointPositionDefinedEvent):
            yield curve, event
    if cuts := segmentation.GetNodeReference(CUTS_ROLE):
        yield cuts, cuts.PointModifiedEvent


class ResultNodes:
    def __init__(self, segmentation: Node) -> None:
        if segmentation.GetAttribute(RESULT_ATTRIBUTE) != _FORMAT_VERSION:
            raise InputError(f"{segmentation.GetName()} is not a result of this version of SlenderSeg. Choose another.")
        self.segmentation = segmentation
        self._ct: tuple[object, sitk.Image] | None = None

    @property
    def volume(self) -> Node:
        volume = self.segmentation.GetNodeReference(_CT_ROLE)
        if volume is None:
            raise InputError(
                f"The CT of {self.segmentation.GetName()} is no longer in the scene, so it cannot be measured."
            )
        return volume

    def is_of(self, volume: Node) -> bool:
        return self.segmentation.GetNodeReference(_CT_ROLE) is volume

    def ct(self) -> sitk.Image:
        """The same object until the volume changes."""
        volume = self.volume
        if volume.GetParentTransformNode() or self.segmentation.GetParentTransformNode():
            raise InputError("The CT or its cartilages are under a transform. Remove it, or harden it on both.")
        bounds = [0.0] * 6
        volume.GetRASBounds(bounds)
        state = volume.GetImageData() and volume.GetImageData().GetMTime(), volume.GetOrigin(), bounds
        if self._ct is None or self._ct[0] != state:
            self._ct = state, as_hounsfield(image_of(volume))
        return self._ct[1]

    def curve(self, name: str) -> Node | None:
        return self.segmentation.GetNodeReference(_CURVE_ROLE + name)

    def curves(self) -> dict[str, Node]:
        return {name: curve for name in NAMES if (curve := self.curve(name))}

    def segments(self) -> dict[str, list[Segment]]:
        """A cartilage has several where a person gave another segment its name."""
        every = segments.segments_of(self.segmentation, TAGS)
        return {name: [segment for segment in every if cartilage_of(segment) == name] for name in NAMES}

    def unnamed_segments(self) -> list[str]:
        return [segment.name for segment in segments.segments_of(self.segmentation, ()) if not cartilage_of(segment)]

    def read(self) -> Annotation:
        ct, named = self.ct(), self.segments()
        by_id = segments.voxels_of(self.segmentation, [one for group in named.values() for one in group], ct)
        voxels = {
            name: np.unique(np.concatenate([NO_VOXELS, *(by_id[one.id] for one in named[name])])) for name in NAMES
        }
        owners = np.zeros(ct.GetNumberOfPixels(), np.uint8)
        for name in NAMES:
            owners[voxels[name]] = LABELS[name]
        lines = {name: points for name, curve in self.curves().items() if (points := _drawn(curve)) is not None}
        return Annotation(
            {name: own[owners[own] == LABELS[name]] for name, own in voxels.items()},
            {name: group[0].tags if group else {} for name, group in named.items()},
            lines,
        )

    def write(self, annotation: Annotation, reshaped: list[str]) -> None:
        """The tags of all, and the voxels of those named."""
        node, ct = self.segmentation, self.ct()
        with slicer.util.NodeModify(node):
            for name, group in self.segments().items():
                if not group and name not in reshaped:
                    continue
                identifier = group[0].id if group else segments.add_segment(node, segment_of(name, {}))
                if name in reshaped:
                    for duplicate in group[1:]:
                        node.RemoveSegment(duplicate.id)
                    segments.set_voxels(node, identifier, annotation.voxels[name], ct)
                segments.set_tags(node, identifier, {key: annotation.tags[name].get(key, "") for key in TAGS})

    def write_curves(self, measured: dict[str, np.ndarray], drawn: dict[str, np.ndarray]) -> None:
        """A drawn line stays in place of the measured one until it is grown."""
        for name in NAMES:
            points, curve = drawn.get(name, measured.get(name)), self.curve(name)
            if points is None:
                if curve:
                    self.segmentation.GetScene().RemoveNode(curve)
                continue
            curve = curve or self._add_curve(name)
            curve.SetAttribute(_MEASURED_POINTS, json.dumps(measured.get(name, _NO_POINTS).round(3).tolist()))
            if not is_same_line(markups.points_of(curve), points):
                markups.set_points(curve, points)

    def write_numbers(self, centres_mm: dict[str, np.ndarray]) -> None:
        """Each name floats in front of its cartilage, where the surface does not hide it."""
        numbers = self.segmentation.GetNodeReference(_NUMBERS_ROLE)
        if numbers is None:
            numbers = markups.add_labels(self.segmentation.GetScene(), "Numbers")
            self.segmentation.SetNodeReferenceID(_NUMBERS_ROLE, numbers.GetID())
            views.group_beside(self.segmentation, numbers)
        markups.set_labels(numbers, {name: centre + (0, -18, 0) for name, centre in centres_mm.items()})

    def colour_curves(self, out_of_date: list[str], drawn: list[str]) -> None:
        for name, curve in self.curves().items():
            colour = _DRAWN_WHITE if name in drawn else _OUT_OF_DATE_GREY if name in out_of_date else tint_of(name)
            curve.GetDisplayNode().SetSelectedColor(*colour)

    def bring_forward(self, chosen: str) -> None:
        """The chosen curve shows through its surface, so that it can be dragged in 3D."""
        for name, curve in self.curves().items():
            curve.GetDisplayNode().SetOccludedVisibility(name == chosen)
            curve.GetDisplayNode().SetOccludedOpacity(1.0)

    def _add_curve(self, name: str) -> Node:
        curve = markups.add_curve(self.segmentation.GetScene(), name)
        self.segmentation.SetNodeReferenceID(_CURVE_ROLE + name, curve.GetID())
        views.group_beside(self.segmentation, curve)
        return curve


def _drawn(curve: Node) -> np.ndarray | None:
    """Its points, if they are not the ones that were measured."""
    points, measured = markups.points_of(curve), json.loads(curve.GetAttribute(_MEASURED_POINTS) or "[]")
    return None if len(points) and is_same_line(points, np.reshape(measured, (-1, 3))) else points
