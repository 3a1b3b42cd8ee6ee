"""Coordinate changes and resampling. Points are LPS millimetres; arrays are indexed (k, j, i)."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage

AIR_HU = -1024


def voxel_axes(image: sitk.Image) -> np.ndarray:
    """Columns are the world steps along array axes 0, 1 and 2."""
    return (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]


def index_to_world(image: sitk.Image, indices: np.ndarray) -> np.ndarray:
    return indices @ voxel_axes(image).T + image.GetOrigin()


def world_to_index(image: sitk.Image, points: np.ndarray) -> np.ndarray:
    return (points - image.GetOrigin()) @ np.linalg.inv(voxel_axes(image)).T


def is_inside(image: sitk.Image, points: np.ndarray) -> np.ndarray:
    return is_within(image.GetSize()[::-1], world_to_index(image, points))


def is_within(shape: Sequence[int], indices: np.ndarray) -> np.ndarray:
    return np.all((indices >= -0.5) & (indices <= np.array(shape) - 0.5), axis=-1)


def is_aligned(part: sitk.Image, image: sitk.Image) -> bool:
    """Whether `part` has the voxels of `image` or even splits of them, in any order and over any extent."""
    steps = np.linalg.solve(voxel_axes(part), voxel_axes(image))
    corner = world_to_index(part, index_to_world(image, np.full(3, -0.5))) + 0.5
    is_parallel = np.count_nonzero(steps.round()) == 3 and np.abs(steps - steps.round()).max() < 1e-3
    return bool(is_parallel and np.abs(corner - corner.round()).max() < 0.05)


def world_bounds(image: sitk.Image) -> np.ndarray:
    """The low and high corner of the upright box around all voxels, shape (2, 3)."""
    corners = np.array(list(np.ndindex(2, 2, 2))) * image.GetSize()[::-1] - 0.5
    points = index_to_world(image, corners)
    return np.stack([points.min(0), points.max(0)])


def sample(image: sitk.Image, points: np.ndarray, outside: float = AIR_HU, order: int = 1) -> np.ndarray:
    """Values at world points of shape (..., 3)."""
    indices = np.moveaxis(world_to_index(image, points), -1, 0)
    values = ndimage.map_coordinates(
        sitk.GetArrayViewFromImage(image), indices, output=np.float32, order=order, mode="nearest"
    )
    values[~is_inside(image, points)] = outside
    return values


def resample_box(
    image: sitk.Image,
    box: np.ndarray,
    size: Sequence[int],
    outside: float = AIR_HU,
    labels: bool = False,
    extrapolate: bool = False,
) -> sitk.Image:
    """Fill an upright world box with `size` (x, y, z) voxels."""
    spacing = (box[1] - box[0]) / size
    return sitk.Resample(
        image,
        size=[int(count) for count in size],
        interpolator=sitk.sitkNearestNeighbor if labels else sitk.sitkLinear,
        outputOrigin=(box[0] + spacing / 2).tolist(),
        outputSpacing=spacing.tolist(),
        defaultPixelValue=outside,
        outputPixelType=image.GetPixelID() if labels else sitk.sitkFloat32,
        useNearestNeighborExtrapolator=extrapolate,
    )


def resample_cubic(
    image: sitk.Image, box: np.ndarray, voxel_mm: float, outside: float = AIR_HU, labels: bool = False
) -> sitk.Image:
    """Cover an upright world box with cubic voxels."""
    size = np.maximum(np.ceil((box[1] - box[0]) / voxel_mm - 1e-3), 1)
    return resample_box(image, np.stack([box[0], box[0] + size * voxel_mm]), size.tolist(), outside, labels)


def like(array: np.ndarray, reference: sitk.Image) -> sitk.Image:
    """An array as an image on the grid of `reference`."""
    image = sitk.GetImageFromArray(array)
    image.CopyInformation(reference)
    return image


def filling(array: np.ndarray, box: np.ndarray) -> sitk.Image:
    """An upright array as the image that fills a world box."""
    image = sitk.GetImageFromArray(array)
    spacing = (box[1] - box[0]).astype(float) / array.shape[::-1]
    image.SetSpacing(spacing.tolist())
    image.SetOrigin((box[0] + spacing / 2).tolist())
    return image


def upright(image: sitk.Image) -> sitk.Image:
    """The same voxels, reordered to run left, posterior and superior."""
    order = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(image.GetDirection())
    return image if order == "LPS" else sitk.DICOMOrient(image, "LPS")


def labels_on_grid(labels: sitk.Image, reference: sitk.Image) -> sitk.Image:
    own, wanted = ((*i.GetSize(), *i.GetOrigin(), *i.GetSpacing(), *i.GetDirection()) for i in (labels, reference))
    if np.allclose(own, wanted, rtol=0, atol=1e-6):
        return like(sitk.GetArrayViewFromImage(labels), reference)
    return sitk.Resample(labels, reference, sitk.Transform(), sitk.sitkNearestNeighbor)


def averaged(image: sitk.Image, voxel_mm: float) -> sitk.Image:
    """An upright copy whose voxels are no finer than `voxel_mm`. Thicker slices stay where they are."""
    image = upright(image)
    bounds = world_bounds(image)
    factors, size = averaging_steps((bounds[1] - bounds[0]) / image.GetSpacing(), image.GetSpacing(), voxel_mm)
    shrunk = sitk.BinShrink(image, np.minimum(factors, image.GetSize()).tolist()) if max(factors) > 1 else image
    return resample_box(shrunk, bounds, size, extrapolate=True)


def averaging_steps(counts: ArrayLike, spacing_mm: ArrayLike, voxel_mm: float) -> tuple[list[int], list[int]]:
    """For each axis, how many voxels to bin, and how many there are in the end."""
    ratios = np.maximum(np.divide(voxel_mm, spacing_mm), 1)
    factors = np.minimum(ratios + 0.01, np.add(counts, 0.01)).clip(1)
    return factors.astype(int).tolist(), np.round(np.divide(counts, ratios) + 0.01).clip(1).astype(int).tolist()


def touches_edge(shape: Sequence[int], indices: np.ndarray) -> bool:
    return bool((indices.min(axis=0) <= 0).any() or (indices.max(axis=0) + 1 >= shape).any())


def in_order_of(image: sitk.Image, reference: sitk.Image) -> sitk.Image:
    """The inverse of `upright(reference)`, for an image on that upright grid."""
    order = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(reference.GetDirection())
    reordered = sitk.Image(image) if order == "LPS" else sitk.DICOMOrient(image, order)
    reordered.CopyInformation(reference)
    return reordered


def slices_covering(image: sitk.Image, box: np.ndarray) -> tuple[slice, ...]:
    """The array slices that cover a world box, as far as the image does."""
    corners = world_to_index(image, box[np.array(list(np.ndindex(2, 2, 2))), range(3)])
    limits = np.clip([np.floor(corners.min(0)), np.ceil(corners.max(0)) + 1], 0, image.GetSize()[::-1])
    return tuple(map(slice, *limits.astype(int).tolist()))
