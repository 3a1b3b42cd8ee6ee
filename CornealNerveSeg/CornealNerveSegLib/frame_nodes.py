"""One frame in the scene: its picture, its segment and its curves. One unit is one pixel."""

import numpy as np
import slicer

from slenderseg.cartilage import curves
from slenderseg.errors import InputError
from slenderseg.io.frames import Frame
from slenderseg.nerves.frame_files import MAIN_COLOUR, OTHER_COLOUR, checksum_of, image_of_frame, nerve_segment
from slenderseg.nerves.morphometry import Nerves
from slenderseg.scene import markups, segments, views
from slenderseg.scene.volumes import Node, add_volume

_FRAME_ROLE, _CURVE_ROLE = "SlenderSegFrame", "SlenderSegFibre"
_SAVED = "SlenderSeg.SavedMask"
_MOST_CURVES = 80
"""A mosaic has thousands of fibres, and as many nodes would stall Slicer. The segment shows them all."""
_GREY = (0.5, 0.5, 0.5)


class FrameNodes:
    def __init__(self, segmentation: Node, frame: Frame) -> None:
        self.segmentation, self.frame = segmentation, frame
        self._grid = image_of_frame(frame.pixels)

    @classmethod
    def create(cls, scene: Node, name: str, frame: Frame, mask: np.ndarray) -> "FrameNodes":
        volume = add_volume(scene, image_of_frame(frame.pixels), name)
        volume.GetDisplayNode().SetWindowLevel(255, 127.5)
        node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", f"{volume.GetName()} nerves")
        node.SetNodeReferenceID(_FRAME_ROLE, volume.GetID())
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetOpacity2DFill(0.2)
        node.GetDisplayNode().SetVisibility2DOutline(False)
        node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
        views.group_under(volume, node)
        nodes = cls(node, frame)
        segments.set_voxels(node, segments.add_segment(node, nerve_segment()), np.flatnonzero(mask), nodes._grid)
        nodes.mark_saved(mask)
        return nodes

    @property
    def volume(self) -> Node | None:
        return self.segmentation.GetNodeReference(_FRAME_ROLE)

    @property
    def curves(self) -> list[Node]:
        return views.referenced(self.segmentation, _CURVE_ROLE)

    @property
    def saved_checksum(self) -> str:
        return str(self.segmentation.GetAttribute(_SAVED))

    @property
    def is_edited(self) -> bool:
        return checksum_of(self.mask()) != self.saved_checksum

    def mask(self) -> np.ndarray:
        """Every segment counts as nerve."""
        node, mask = self.segmentation, np.zeros(self.frame.pixels.shape, bool)
        if node.GetParentTransformNode():
            raise InputError("The nerves are under a transform. Remove it.")
        for voxels in segments.voxels_of(node, segments.segments_of(node, ()), self._grid).values():
            mask.flat[voxels] = True
        return mask

    def mark_saved(self, mask: np.ndarray) -> None:
        self.segmentation.SetAttribute(_SAVED, checksum_of(mask))

    def write_curves(self, nerves: Nerves) -> None:
        """They show what was measured, and are locked: it is the segment that is corrected."""
        scene = self.segmentation.GetScene()
        for curve in self.curves:
            views.remove_node(curve)
        self.segmentation.RemoveNodeReferenceIDs(_CURVE_ROLE)
        ranked = sorted(zip(nerves.is_main, nerves.fibres, strict=True), key=lambda pair: (-pair[0], -len(pair[1])))
        with slicer.util.NodeModify(self.segmentation):
            for number, (is_main, fibre) in enumerate(ranked[:_MOST_CURVES], start=1):
                curve = markups.add_curve(scene, f"{'main fibre' if is_main else 'fibre'} {number}")
                markups.set_points(curve, np.pad(curves.every(fibre, 8.0)[:, ::-1], ((0, 0), (0, 1))))
                curve.SetLocked(True)
                curve.GetDisplayNode().SetGlyphSize(1.0)
                curve.GetDisplayNode().SetLineThickness(1.0)
                self.segmentation.AddNodeReferenceID(_CURVE_ROLE, curve.GetID())
                views.group_beside(self.segmentation, curve)
        self.colour_curves(are_out_of_date=False)

    def colour_curves(self, are_out_of_date: bool) -> None:
        for curve in self.curves:
            colour = np.divide(MAIN_COLOUR if curve.GetName().startswith("main") else OTHER_COLOUR, 255)
            curve.GetDisplayNode().SetSelectedColor(*(_GREY if are_out_of_date else colour))


def remove_frame_nodes(segmentation: Node) -> None:
    volume = segmentation.GetNodeReference(_FRAME_ROLE)
    for curve in views.referenced(segmentation, _CURVE_ROLE):
        views.remove_node(curve)
    views.remove_folder_of(segmentation)
    if volume:
        views.remove_node(volume)
