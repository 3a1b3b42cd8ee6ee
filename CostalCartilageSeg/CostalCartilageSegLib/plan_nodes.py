"""How a plan is kept in the scene: its record on the segmentation node, a model a piece, and a point a cut."""

import json

import numpy as np
import slicer
from PIL import ImageColor

from CostalCartilageSegLib.nodes import CUTS_ROLE, PIECE_ROLE
from slenderseg.errors import InputError
from slenderseg.harvest.meshes import Mesh
from slenderseg.harvest.record import FORMAT_VERSION, Record
from slenderseg.harvest.wording import colour_of_piece
from slenderseg.scene import markups, views
from slenderseg.scene.volumes import LPS_RAS, Node

_RECORD = "SlenderSeg.Plan"
_GREY, _RED = (0.5, 0.5, 0.5), (1.0, 0.25, 0.25)
_SEE_THROUGH = 0.3


class PlanNodes:
    def __init__(self, segmentation: Node) -> None:
        self.segmentation = segmentation

    @property
    def cuts(self) -> Node | None:
        return self.segmentation.GetNodeReference(CUTS_ROLE)

    @property
    def pieces(self) -> list[Node]:
        return views.referenced(self.segmentation, PIECE_ROLE)

    def read(self) -> Record | None:
        record = json.loads(self.segmentation.GetAttribute(_RECORD) or "null")
        if record and record["format_version"] > FORMAT_VERSION:
            raise InputError("This result's plan is from a newer SlenderSeg. Update the extension to open it.")
        return record

    def write(self, record: Record, meshes: dict[str, Mesh]) -> None:
        node = self.segmentation
        self._remove_pieces()
        node.SetAttribute(_RECORD, json.dumps(record))
        for index, piece in enumerate(record["pieces"]):
            if mesh := meshes.get(piece["name"]):
                model = self._add(slicer.vtkMRMLModelNode(), f"{piece['name']} from the {record['donor_side']}")
                model.SetAndObservePolyData(mesh.polydata(LPS_RAS))
                model.SetAttribute(_RECORD, colour_of_piece(index))
                model.GetDisplayNode().SetVisibility2D(True)
                node.AddNodeReferenceID(PIECE_ROLE, model.GetID())
        self.place_cuts(record)
        node.GetDisplayNode().SetOpacity3D(_SEE_THROUGH)

    def place_cuts(self, record: Record) -> None:
        places = {str(cut["number"]): np.array(cut["point_mm"]) for cut in record["cuts"]}
        markups.set_handles(self.cuts or self._add_cuts(), places)

    def show_state(self, is_out_of_date: bool) -> None:
        """An outdated plan is grey, and its cuts say so and cannot be dragged."""
        for model in self.pieces:
            colour = np.divide(ImageColor.getrgb(model.GetAttribute(_RECORD)), 255)
            model.GetDisplayNode().SetColor(*(_GREY if is_out_of_date else colour))
        if cuts := self.cuts:
            cuts.SetLocked(is_out_of_date)
            cuts.SetName("Cuts (out of date)" if is_out_of_date else "Cuts")
            cuts.GetDisplayNode().SetSelectedColor(*(_GREY if is_out_of_date else _RED))

    def remove(self) -> None:
        self._remove_pieces()
        if self.cuts:
            views.remove_node(self.cuts)
        self.segmentation.RemoveAttribute(_RECORD)
        self.segmentation.GetDisplayNode().SetOpacity3D(1.0)

    def _remove_pieces(self) -> None:
        for model in self.pieces:
            views.remove_node(model)
        self.segmentation.RemoveNodeReferenceIDs(PIECE_ROLE)

    def _add_cuts(self) -> Node:
        cuts = self._add(slicer.vtkMRMLMarkupsFiducialNode(), "Cuts")
        self.segmentation.SetNodeReferenceID(CUTS_ROLE, cuts.GetID())
        display = cuts.GetDisplayNode()
        display.SetUseGlyphScale(False)
        display.SetGlyphSize(5.0)
        # A cut lies inside the cartilage, and must still be seen and picked.
        display.SetOccludedVisibility(True)
        display.SetOccludedOpacity(1.0)
        return cuts

    def _add(self, node: Node, name: str) -> Node:
        node.SetName(name)
        self.segmentation.GetScene().AddNode(node)
        node.CreateDefaultDisplayNodes()
        views.group_beside(self.segmentation, node)
        return node
