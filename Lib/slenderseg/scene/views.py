"""Steer the slice and 3D views, and group nodes, through the scene alone."""

import numpy as np
import slicer

from slenderseg.scene.volumes import LPS_RAS, Node

_OUR_ROLES = "SlenderSeg"


def nodes_of(scene: Node, class_name: str) -> list[Node]:
    return [scene.GetNthNodeByClass(index, class_name) for index in range(scene.GetNumberOfNodesByClass(class_name))]


def referenced(node: Node, role: str) -> list[Node]:
    """Those that are still in the scene."""
    nodes = (node.GetNthNodeReference(role, index) for index in range(node.GetNumberOfNodeReferences(role)))
    return list(filter(None, nodes))


def show_volume(volume: Node) -> None:
    for layers in nodes_of(volume.GetScene(), "vtkMRMLSliceCompositeNode"):
        layers.SetBackgroundVolumeID(volume.GetID())
        layers.SetForegroundVolumeID(None)


def is_shown(volume: Node) -> bool:
    layers = nodes_of(volume.GetScene(), "vtkMRMLSliceCompositeNode")
    return any(layer.GetBackgroundVolumeID() == volume.GetID() for layer in layers)


def show_alone(scene: Node, result: Node | None) -> None:
    """Hide every other result of either module, with its curves and pieces."""
    for node in nodes_of(scene, "vtkMRMLSegmentationNode"):
        roles = map(node.GetNthNodeReferenceRole, range(node.GetNumberOfNodeReferenceRoles()))
        if ours := [role for role in roles if role.startswith(_OUR_ROLES) and node.GetNumberOfNodeReferences(role)]:
            for part in (node, *(part for role in ours for part in referenced(node, role))):
                if not part.IsA("vtkMRMLVolumeNode"):
                    part.SetDisplayVisibility(node is result)


def face_picture(scene: Node, is_facing: bool) -> None:
    """Turn the red view to show a 2D picture as its file does, whatever a user's axial view is; or turn it back."""
    if view := scene.GetNodeByID("vtkMRMLSliceNodeRed"):
        if is_facing:
            view.SetSliceToRASByNTP(0, 0, -1, -1, 0, 0, 0, 0, 0, 0)
        else:
            view.SetOrientationToAxial()


def look_at(scene: Node, point_mm: np.ndarray) -> None:
    """Centre every view on an LPS point, and keep its direction and zoom."""
    target = point_mm * LPS_RAS
    for view in nodes_of(scene, "vtkMRMLSliceNode"):
        view.JumpSliceByCentering(*target.tolist())
    for camera in nodes_of(scene, "vtkMRMLCameraNode"):
        position = target + np.subtract(camera.GetPosition(), camera.GetFocalPoint())
        camera.SetFocalPoint(target.tolist())
        camera.SetPosition(position.tolist())
        camera.ResetClippingRange()


def group_under(volume: Node, node: Node) -> None:
    """Put `node` in a new folder of its own name, under the volume."""
    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(volume.GetScene())
    parent = tree.GetItemByDataNode(volume) or tree.CreateItem(tree.GetSceneItemID(), volume)
    _place(tree, node, tree.CreateFolderItem(parent, node.GetName()))


def group_beside(sibling: Node, node: Node) -> None:
    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(sibling.GetScene())
    _place(tree, node, tree.GetItemParent(tree.GetItemByDataNode(sibling)))


def remove_folder_of(node: Node) -> None:
    """The folder that `group_under` made, with all in it. A node that was moved out of it goes alone."""
    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(node.GetScene())
    item = tree.GetItemByDataNode(node)
    parent = tree.GetItemParent(item)
    tree.RemoveItem(parent if tree.GetItemName(parent) == node.GetName() else item, True, True)


def remove_node(node: Node) -> None:
    """With its display and storage nodes, which a scene without the application would keep."""
    for part in filter(None, (node, node.GetDisplayNode(), node.GetStorageNode())):
        if part.GetScene():
            part.GetScene().RemoveNode(part)


def _place(tree: Node, node: Node, parent: int) -> None:
    # The application makes an item for each new node; a scene on its own does not.
    if item := tree.GetItemByDataNode(node):
        tree.SetItemParent(item, parent)
    else:
        tree.CreateItem(parent, node)
