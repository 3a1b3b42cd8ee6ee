"""Curve and label nodes. Points are LPS."""

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from slenderseg.scene.volumes import LPS_RAS, Node


def add_curve(scene: Node, name: str) -> Node:
    curve = scene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode", name)
    curve.CreateDefaultDisplayNodes()
    display = curve.GetDisplayNode()
    display.SetPointLabelsVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    display.SetUseGlyphScale(False)
    display.SetGlyphSize(2.0)
    return curve


def add_labels(scene: Node, name: str) -> Node:
    """Text that floats in the 3D views."""
    labels = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
    labels.CreateDefaultDisplayNodes()
    labels.SetLocked(True)
    display = labels.GetDisplayNode()
    display.SetVisibility2D(False)
    display.SetGlyphType(display.Vertex2D)
    display.SetSelectedColor(1, 1, 1)
    return labels


def set_labels(labels: Node, places_mm: dict[str, np.ndarray]) -> None:
    with slicer.util.NodeModify(labels):
        labels.RemoveAllControlPoints()
        for text, place in places_mm.items():
            labels.AddControlPointWorld((place * LPS_RAS).tolist(), text)


def set_handles(handles: Node, places_mm: dict[str, np.ndarray]) -> None:
    """Points that can be dragged, but not added or deleted. They are kept where they can be, as one may be held."""
    if handles.GetNumberOfControlPoints() != len(places_mm):
        handles.SetFixedNumberOfControlPoints(False)
        set_labels(handles, places_mm)
        handles.SetFixedNumberOfControlPoints(True)
    for index, place in enumerate(places_mm.values()):
        handles.SetNthControlPointPositionWorld(index, (place * LPS_RAS).tolist())


def points_of(curve: Node) -> np.ndarray:
    """Only the placed points: one follows the mouse while a curve is drawn."""
    placed = [
        n
        for n in range(curve.GetNumberOfControlPoints())
        if curve.GetNthControlPointPositionStatus(n) == curve.PositionDefined
    ]
    return np.array([curve.GetNthControlPointPositionWorld(n) for n in placed]).reshape(-1, 3) * LPS_RAS


def set_points(curve: Node, points_mm: np.ndarray) -> None:
    if not len(points_mm):
        curve.RemoveAllControlPoints()
        return
    points = vtk.vtkPoints()
    points.SetData(numpy_support.numpy_to_vtk(np.ascontiguousarray(points_mm * LPS_RAS), deep=True))
    curve.SetControlPointPositionsWorld(points)


def start_placing(curve: Node) -> None:
    """Clicks in the views add points to the curve until `stop_placing`, or a right click."""
    scene = curve.GetScene()
    selection, interaction = (_singleton(scene, f"vtkMRML{kind}Node") for kind in ("Selection", "Interaction"))
    selection.SetReferenceActivePlaceNodeClassName(curve.GetClassName())
    selection.SetActivePlaceNodeID(curve.GetID())
    interaction.SetCurrentInteractionMode(interaction.Place)


def stop_placing(scene: Node) -> None:
    interaction = _singleton(scene, "vtkMRMLInteractionNode")
    if interaction.GetCurrentInteractionMode() == interaction.Place:
        interaction.SetCurrentInteractionMode(interaction.ViewTransform)


def _singleton(scene: Node, class_name: str) -> Node:
    return scene.GetSingletonNode("Singleton", class_name) or scene.AddNewNodeByClass(class_name)
