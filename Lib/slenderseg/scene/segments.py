"""Segments of a segmentation node, as voxels of a reference image."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from slenderseg.io.geometry import labels_on_grid, slices_covering, world_bounds
from slenderseg.io.segmentations import Segment
from slenderseg.scene.volumes import Node, fill, image_from_vtk, index_to_ras

_LABELMAP = "Binary labelmap"


def segments_of(node: Node, tag_names: tuple[str, ...]) -> list[Segment]:
    segmentation, segments = node.GetSegmentation(), []
    for identifier in segmentation.GetSegmentIDs():
        segment, tags = segmentation.GetSegment(identifier), {}
        for key in tag_names:
            value = vtk.reference("")
            if segment.GetTag(key, value) and value.get():
                tags[key] = value.get()
        layer = segmentation.GetLayerIndex(identifier, _LABELMAP)
        segments.append(Segment(identifier, segment.GetName() or "", segment.GetLabelValue(), layer, tags=tags))
    return segments


def voxels_of(node: Node, segments: list[Segment], reference: sitk.Image) -> dict[str, np.ndarray]:
    """By segment ID, sorted indices into the reference's flattened array."""
    layers = {layer: _marked(node, layer, reference) for layer in {segment.layer for segment in segments}}
    return {segment.id: layers[segment.layer][0][layers[segment.layer][1] == segment.value] for segment in segments}


def add_segment(node: Node, segment: Segment) -> str:
    """Gives its ID, which is the wanted one unless that is taken."""
    segmentation = node.GetSegmentation()
    identifier = segmentation.AddEmptySegment(
        "" if segmentation.GetSegment(segment.id) else segment.id, segment.name, list(segment.colour)
    )
    set_tags(node, identifier, segment.tags)
    return str(identifier)


def set_tags(node: Node, identifier: str, tags: dict[str, str]) -> None:
    """An empty value removes the tag."""
    segment = node.GetSegmentation().GetSegment(identifier)
    for key, value in tags.items():
        if value:
            segment.SetTag(key, value)
        elif segment.HasTag(key):
            segment.RemoveTag(key)


def set_voxels(node: Node, identifier: str, voxels: np.ndarray, reference: sitk.Image) -> None:
    """Changes no other segment."""
    segmentation = node.GetSegmentation()
    indices = np.stack(np.unravel_index(voxels, reference.GetSize()[::-1]), axis=1)
    low, high = (indices.min(axis=0), indices.max(axis=0)) if len(voxels) else (np.zeros(3, int), np.ones(3, int))
    mask = np.zeros(high - low + 1, np.uint8)
    mask[tuple((indices - low).T)] = 1
    labelmap = slicer.vtkOrientedImageData()
    fill(labelmap, mask, tuple(low))
    labelmap.SetImageToWorldMatrix(index_to_ras(reference))
    segmentation.SeparateSegmentLabelmap(identifier)
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    logic.SetBinaryLabelmapToSegment(labelmap, node, identifier, logic.MODE_REPLACE)


def _marked(node: Node, layer: int, reference: sitk.Image) -> tuple[np.ndarray, np.ndarray]:
    """A layer's marked voxels and their values. Slicer may have cropped it, or turned its axes."""
    data = node.GetSegmentation().GetLayerDataObject(layer, _LABELMAP) if layer >= 0 else None
    nothing = np.zeros(0, np.int64), np.zeros(0, np.uint8)
    if data is None or data.IsEmpty() or data.GetPointData().GetScalars() is None:
        return nothing
    matrix = vtk.vtkMatrix4x4()
    data.GetImageToWorldMatrix(matrix)
    image = image_from_vtk(data, matrix)
    used = [np.flatnonzero(sitk.GetArrayViewFromImage(image).any(axis=others)) for others in ((0, 1), (0, 2), (1, 2))]
    if not len(used[0]):
        return nothing
    image = image[tuple(slice(int(places[0]), int(places[-1]) + 1) for places in used)]
    block = slices_covering(reference, world_bounds(image))
    if any(side.start == side.stop for side in block):
        return nothing
    values = sitk.GetArrayFromImage(labels_on_grid(image, reference[block[::-1]]))
    indices = np.nonzero(values)
    shifted = tuple(axis + side.start for axis, side in zip(indices, block, strict=True))
    return np.asarray(np.ravel_multi_index(shifted, reference.GetSize()[::-1])), values[indices]
