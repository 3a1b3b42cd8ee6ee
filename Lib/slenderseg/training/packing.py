"""Turn a CT and its labels into packs."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import FIRST_FREE, IGNORED, LABELS, NAMES, PER_SIDE
from slenderseg.cartilage.centerlines import centerline_of
from slenderseg.cartilage.solid import solids_of
from slenderseg.cartilage.unfolding import fit_chest_wall
from slenderseg.io.geometry import (
    AIR_HU,
    averaged,
    filling,
    index_to_world,
    labels_on_grid,
    like,
    resample_box,
    upright,
    world_bounds,
    world_to_index,
)
from slenderseg.io.scanned_field import ScannedField
from slenderseg.networks.presets import Preprocessing
from slenderseg.training.packs import Pack, voxels_at

_FINE_MARGIN_MM = 30.0
_UP_THE_RIB_MM = np.array([0, 22, 18])
_LINE_POINTS = 64


def pack_case(ct: sitk.Image, labels: sitk.Image, preprocessing: Preprocessing, margin_mm: float = 48.0) -> Pack:
    """`labels` is on the CT's grid and holds at least one cartilage."""
    ct, labels = upright(ct), upright(labels)
    solids, scanned = solids_of(labels), ScannedField(ct)
    points = np.concatenate([solid.points_mm for solid in solids.values()])
    lines, whole = np.full((len(NAMES), _LINE_POINTS, 3), np.nan, np.float32), np.zeros(len(NAMES), bool)
    for name, solid in solids.items():
        pieces = solid.pieces()
        if centerline := centerline_of(pieces[0], name[0]):
            lines[LABELS[name] - 1] = curves.evenly_spaced(centerline.points_mm, _LINE_POINTS)
            is_one = len(pieces[0].voxels) > 0.9 * len(solid.voxels)
            whole[LABELS[name] - 1] = is_one and not scanned.cuts_off(solid.voxels + solid.start)

    # The box takes in undecided regions too: they may be cartilages that nobody has reviewed yet.
    marked = index_to_world(labels, np.argwhere(sitk.GetArrayViewFromImage(labels)))
    working = averaged(ct, preprocessing.voxel_mm)
    crop = _cropped(working, marked, margin_mm)
    return Pack(
        **_volumes(crop, labels, preprocessing.voxel_mm),
        organs=_within_wall(ct, crop, points[:: 1 + len(points) // 20000]),
        coarse_hu=_rounded(sitk.GetArrayFromImage(averaged(working, preprocessing.locator_voxel_mm))),
        scan_box_mm=world_bounds(working).astype(np.float32),
        cartilage_points_mm=marked[:: 1 + len(marked) // 3000].astype(np.float32),
        lines_mm=lines,
        whole=whole,
    )


def finer(pack: Pack, ct: sitk.Image, labels: sitk.Image, voxel_mm: float, blank: bool = True) -> Pack:
    """The same case with smaller voxels. Blanking what no tube reaches makes it about as small as `pack`."""
    ribs = _along_low_ribs(pack)
    crop = _cropped(averaged(ct, voxel_mm), np.vstack([pack.cartilage_points_mm, ribs]), _FINE_MARGIN_MM)
    fine = replace(pack, coarse_hu=pack.coarse_hu[:0], **_volumes(crop, upright(labels), voxel_mm))

    def on_crop(mask: np.ndarray) -> np.ndarray:
        return sitk.GetArrayFromImage(labels_on_grid(filling(mask.astype(np.uint8), pack.box_mm), crop)) > 0

    near = np.ones(fine.hu.shape, bool)
    if blank:
        spacing = np.ptp(pack.box_mm, axis=0)[::-1] / pack.hu.shape
        is_clear = pack.share == 0
        is_clear[voxels_at(pack, ribs)] = False
        near = on_crop(ndimage.distance_transform_edt(is_clear, spacing) < _FINE_MARGIN_MM)
    return replace(fine, hu=fine.hu * near, organs=on_crop(pack.organs) & near)


def _along_low_ribs(pack: Pack) -> np.ndarray:
    """A point on the rib of each 8th to 10th: the refiner must learn those ribs to tell them from stubs."""
    lines = pack.lines_mm.reshape(2, PER_SIDE, -1, 3)[:, FIRST_FREE - 1 :]
    junctions = lines[~np.isnan(lines[:, :, 0, 0])][:, 0]
    return junctions + _UP_THE_RIB_MM


def _volumes(crop: sitk.Image, labels: sitk.Image, voxel_mm: float) -> dict[str, np.ndarray]:
    hu = _rounded(sitk.GetArrayFromImage(crop))
    is_cartilage = sitk.Cast((labels > 0) & (labels <= len(NAMES)), sitk.sitkFloat32)
    share = sitk.GetArrayFromImage(sitk.Resample(averaged(is_cartilage, voxel_mm), crop))
    return {
        "hu": hu,
        "calcium_hu": _calcium(hu, share),
        "share": (np.round(share * 15) * 17).astype(np.uint8),
        "labels": _spread(sitk.GetArrayFromImage(labels_on_grid(labels, crop)), crop.GetSpacing()[::-1]),
        "box_mm": world_bounds(crop).astype(np.float32),
    }


def _cropped(working: sitk.Image, points: np.ndarray, margin_mm: float) -> sitk.Image:
    padded = sitk.ConstantPad(working, (1, 1, 0), (1, 1, 0), AIR_HU)
    corners = world_to_index(padded, np.stack([points.min(0) - margin_mm, points.max(0) + margin_mm]))[:, ::-1]
    low, high = np.clip(corners + [[0], [1]], 0, padded.GetSize()).astype(int).tolist()
    return padded[tuple(map(slice, low, high))]


def _rounded(hu: np.ndarray) -> np.ndarray:
    """Steps well under the noise of a scan, which halve a pack's size."""
    step = np.where((hu > -150) & (hu < 250), 8, 64)
    return (np.round(np.clip(hu, AIR_HU, 1024) / step) * step).astype(np.int16)


def _calcium(hu: np.ndarray, share: np.ndarray) -> np.ndarray:
    inside = share > 0.5
    plain = hu[inside & (hu > 50) & (hu < 150)]
    typical = float(np.median(plain)) if len(plain) else 100.0
    even = typical + ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 30, hu.shape).astype(np.float32), 0.7)
    # Calcium blooms past the label, where the tissue under it would be muscle.
    nearby = np.minimum(3 * ndimage.gaussian_filter(share, 0.8), 1)
    excess = nearby * np.maximum(hu - (even - 30 * (1 - share)), 0) * np.clip((hu - typical - 10) / 30, 0, 1)
    hollow = ndimage.binary_erosion(inside) * np.minimum(hu - even + 15, 0)
    return (np.round((np.minimum(excess, 1024 - typical) + hollow) / 8) * 8).astype(np.int16)


def _spread(numbers: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    distance, nearest = ndimage.distance_transform_edt(
        (numbers == 0) | (numbers == IGNORED), spacing, return_indices=True
    )
    return np.where((distance <= max(3, *spacing)) & (numbers != IGNORED), numbers[tuple(nearest)], numbers)


def _within_wall(ct: sitk.Image, crop: sitk.Image, cartilage_points: np.ndarray) -> np.ndarray:
    wall = fit_chest_wall(ct).through(cartilage_points)
    coarse = resample_box(crop, world_bounds(crop), [max(2, count // 3) for count in crop.GetSize()])
    shape = coarse.GetSize()[::-1]
    outward = wall.from_world(index_to_world(coarse, np.indices(shape).reshape(3, -1).T))[2].reshape(shape)
    return sitk.GetArrayFromImage(sitk.Resample(like(outward, coarse), crop, defaultPixelValue=1)) < -8
