"""Edit and read a case as the Segment Editor would."""

import numpy as np
import SimpleITK as sitk
import slicer

from slenderseg.scene.volumes import fill, index_to_ras


def brush(case, name, erase=False):
    """Erases the lowest third of the cartilage, or paints a small block onto it, with Slicer's own modifier."""
    ct = case.nodes.ct()
    indices = np.stack(np.unravel_index(case.annotation.voxels[name], ct.GetSize()[::-1]), axis=1)
    low, size = indices.min(axis=0), np.ptp(indices, axis=0) + 1
    mask = np.zeros((size[0] // 3, *size[1:]), np.uint8) if erase else np.ones((3, 3, 3), np.uint8)
    stroke = slicer.vtkOrientedImageData()
    fill(stroke, mask, tuple(low if erase else indices[-1]))
    stroke.SetImageToWorldMatrix(index_to_ras(ct))
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    mode = logic.MODE_MERGE_MIN if erase else logic.MODE_MERGE_MAX
    assert logic.SetBinaryLabelmapToSegment(stroke, case.segmentation, name, mode, stroke.GetExtent())


def labels_in_scene(case):
    """Read by Slicer's own export, not by our code."""
    volume = case.nodes.volume
    node = volume.GetScene().AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    identifiers = [f"{side}{number}" for side in "LR" for number in range(1, 11)]
    assert slicer.vtkSlicerSegmentationsModuleLogic.ExportSegmentsToLabelmapNode(
        case.segmentation, identifiers, node, volume
    )
    values = slicer.util.arrayFromVolume(node).copy()
    volume.GetScene().RemoveNode(node)
    return values


def dice(values, truth, label):
    ours, theirs = values == label, sitk.GetArrayViewFromImage(truth) == label
    return 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
