"""Volume nodes and SimpleITK images. The scene is RAS, and the rest of the package LPS."""

from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support

from slenderseg.errors import InputError
from slenderseg.io.geometry import AIR_HU, resample_cubic, world_bounds
from slenderseg.io.volumes import as_hounsfield

Node = Any
"""An MRML node or scene; their wrappers carry no types."""
LPS_RAS = np.array([-1.0, -1.0, 1.0])
"""Multiply by it to go either way."""


def image_of(volume: Node) -> sitk.Image:
    """In the node's own coordinates, without its parent transform."""
    data = volume.GetImageData()
    if data is None or min(data.GetDimensions()) < 2 or data.GetNumberOfScalarComponents() != 1:
        raise InputError(f"{volume.GetName()} is not a 3D volume with one value a voxel. Choose a CT.")
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return image_from_vtk(data, matrix)


def image_from_vtk(data: Any, index_to_ras: Any) -> sitk.Image:
    values = numpy_support.vtk_to_numpy(data.GetPointData().GetScalars()).reshape(data.GetDimensions()[::-1])
    to_lps = slicer.util.arrayFromVTKMatrix(index_to_ras)[:3] * LPS_RAS[:, None]
    spacing = np.linalg.norm(to_lps[:, :3], axis=0)
    image = sitk.GetImageFromArray(values)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((to_lps[:, :3] / spacing).ravel().tolist())
    image.SetOrigin((to_lps @ (*data.GetExtent()[::2], 1)).tolist())
    return image


def index_to_ras(image: sitk.Image) -> Any:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()
    matrix[:3] *= LPS_RAS[:, None]
    return slicer.util.vtkMatrixFromArray(matrix)


def fill(data: Any, values: np.ndarray, start: tuple[int, ...] = (0, 0, 0)) -> None:
    """Put a (k, j, i) array into a VTK image, with its first voxel at `start`."""
    data.SetExtent(
        [int(end) for low, count in zip(start[::-1], values.shape[::-1], strict=True) for end in (low, low + count - 1)]
    )
    data.GetPointData().SetScalars(numpy_support.numpy_to_vtk(values.ravel(), deep=True))


def add_volume(scene: Node, image: sitk.Image, name: str) -> Node:
    data = vtk.vtkImageData()
    fill(data, sitk.GetArrayViewFromImage(image))
    volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", scene.GenerateUniqueName(name))
    volume.SetIJKToRASMatrix(index_to_ras(image))
    volume.SetAndObserveImageData(data)
    volume.CreateDefaultDisplayNodes()
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevel(440, 100)
    return volume


def image_in_world(volume: Node) -> tuple[sitk.Image, bool]:
    """The volume where the views show it, on a square grid, and whether that is the node's own grid."""
    image, parent = image_of(volume), volume.GetParentTransformNode()
    if parent:
        to_world, matrix = vtk.vtkGeneralTransform(), vtk.vtkMatrix4x4()
        parent.GetTransformToWorld(to_world)
        data = slicer.vtkOrientedImageData()
        fill(data, sitk.GetArrayViewFromImage(as_hounsfield(image)))
        data.SetImageToWorldMatrix(index_to_ras(image))
        # Unlike hardening a volume node, this widens the grid to wherever a warp takes the anatomy.
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(data, to_world, False, False, True, [AIR_HU] * 4)
        data.GetImageToWorldMatrix(matrix)
        image = image_from_vtk(data, matrix)
    axes = np.reshape(image.GetDirection(), (3, 3))
    if not np.allclose(axes.T @ axes, np.eye(3), atol=1e-3):
        return resample_cubic(image, world_bounds(image), max(1.0, min(image.GetSpacing()))), False
    return image, not parent
