"""A CT through both stages of TGDM, to labels on its own grid."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor
from torch.nn import functional as F

from slenderseg.cartilage.anatomy import NAMES, PER_SIDE
from slenderseg.cartilage.checks import UNSURE_EXTENT, UNSURE_NUMBER
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.review import CONFIDENCE_TAG, DOUBTS_TAG
from slenderseg.cartilage.tidying import tidied
from slenderseg.errors import InputError
from slenderseg.io.geometry import averaged, in_order_of, index_to_world, like, slices_covering, upright, world_bounds
from slenderseg.networks.locating import box_in, lung_centre
from slenderseg.networks.sampling import features_at
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.views import Volume, box_around, from_unit, to_unit, with_margin

_SURE_NUMBER = 0.9
_SURE_EXTENT = 0.8
_POINTS_AT_ONCE = 200_000
_NO_CHEST = "No costal cartilage was found. Check that this is a CT of the chest, and that its orientation is right."


@dataclass(frozen=True)
class Segmented:
    segmentation: Segmentation
    landmarks_mm: dict[str, np.ndarray]
    template_mm: dict[str, np.ndarray]
    """Where the landmarks were before PSM moved them."""


@dataclass(frozen=True)
class _Look:
    """One pass over a box, as it is and mirrored. The first axis holds the two, both the right way round."""

    box_mm: Tensor
    foreground: Tensor
    number_maps: list[Tensor]
    landmarks_mm: Tensor


@torch.inference_mode()
def segment_cartilages(ct: sitk.Image, network: TGDM, device: torch.device) -> Segmented:
    if sitk.GetArrayViewFromImage(ct).min() > -300:
        raise InputError("The volume holds no air, so its values are not Hounsfield units. Give the original CT.")
    network, scan = network.to(device), upright(ct)
    working = averaged(scan, network.preprocessing.voxel_mm)
    box = _locate(_volume(averaged(working, network.preprocessing.locator_voxel_mm), device), network)
    looks = _looks(_volume(working, device), network, with_margin(box, network.preprocessing.box_margin))

    block = slices_covering(scan, _array(looks[0].box_mm).astype(float))
    part = scan[block[::-1]]
    voxels = _candidates(looks[0], part)
    points = _tensor(index_to_world(part, voxels).astype(np.float32), device)
    votes = [_votes(looks, some) for some in points.split(_POINTS_AT_ONCE)]
    numbers, sureness, each = (_array(torch.cat(parts, dim=-1)) for parts in zip(*votes, strict=True))
    values = np.zeros(part.GetSize()[::-1], np.uint8)
    values[tuple(voxels.T)] = numbers

    landmarks = _by_name(torch.cat([look.landmarks_mm for look in looks]).mean(0), network)
    labels = np.zeros(scan.GetSize()[::-1], np.uint8)
    labels[block] = sitk.GetArrayFromImage(tidied(like(values, part), landmarks))
    if not labels[block].any():
        raise InputError(_NO_CHEST)
    tags = _tags(labels[block][tuple(voxels.T)], numbers, sureness, each)
    template = _by_name(from_unit(network.segmenter.psm.template, looks[0].box_mm), network)
    return Segmented(Segmentation(in_order_of(like(labels, scan), ct), tags), landmarks, template)


def _locate(coarse: Volume, network: TGDM) -> Tensor:
    """Look at the lungs, and then again with what was found in the middle."""
    settings, centre = network.preprocessing, lung_centre(coarse.values[0], coarse.box_mm)
    for _ in range(2):
        field = box_around(centre, settings.locator_field_mm)
        image = coarse.seen_in(field, (settings.locator_grid,) * 3, settings.locator_windows_hu)
        plain, mirrored = network.locator(torch.stack([image, image.flip(-1)]))[:, 0]
        box = box_in((plain + mirrored.flip(-1)) / 2, field)
        if box is None:
            raise InputError(_NO_CHEST)
        centre = box.mean(0)
    assert box is not None
    return box


def _looks(working: Volume, network: TGDM, box: Tensor) -> list[_Look]:
    """The second look is half a voxel aside, which sharpens edges and shows where the model wavers."""
    look = _look(working, network, box)
    for _ in range(2):
        # The box must not end a cartilage: that would give a short length with no sign of it.
        spill = _spill(look)
        if not spill.any():
            break
        box = box + spill * 0.15 * (box[1] - box[0])
        look = _look(working, network, box)
    aside = (box[1] - box[0]) / box.new_tensor(network.architecture.grid) * 1.5
    return [look, _look(working, network, box + aside)]


def _look(working: Volume, network: TGDM, box: Tensor) -> _Look:
    image = working.seen_in(box, network.architecture.grid, network.preprocessing.windows_hu)
    prediction = network.segmenter(torch.stack([image, image.flip(-1)]))
    plain, mirrored = prediction.landmark_rounds[-1]
    landmarks = torch.stack([plain, mirrored.roll(PER_SIDE, 0) * plain.new_tensor([-1, 1, 1])])
    return _Look(
        box,
        torch.stack([prediction.foreground[0], prediction.foreground[1].flip(-1)]),
        [torch.stack([maps[0], maps[1].flip(-1).roll(PER_SIDE, 0)]) for maps in prediction.number_maps],
        from_unit(landmarks, box),
    )


def _spill(look: _Look) -> Tensor:
    """-1 and 1 for the faces of the box that cartilage comes close to, shape (2, 3)."""
    found = look.foreground.mean(0)[0] > 0
    faces = [[found.narrow(axis, start, 3).sum() > 3 for axis in (2, 1, 0)] for start in (0, -3)]
    return torch.stack([torch.stack(row) for row in faces]) * look.box_mm.new_tensor([[-1], [1]])


def _candidates(look: _Look, part: sitk.Image) -> np.ndarray:
    """The CT's voxels that lie near anything like cartilage; only these are worked out at full resolution."""
    near = F.max_pool3d(look.foreground.amax(0, keepdim=True), 3, 1, 1)[0, 0] > -1
    low, high = _array(look.box_mm).astype(float)
    mask = sitk.GetImageFromArray(_array(near.to(torch.uint8)))
    mask.SetSpacing(((high - low) / mask.GetSize()).tolist())
    mask.SetOrigin((low + np.array(mask.GetSpacing()) / 2).tolist())
    voxels = np.argwhere(sitk.GetArrayFromImage(sitk.Resample(mask, part, interpolator=sitk.sitkNearestNeighbor)))
    if not len(voxels):
        raise InputError(_NO_CHEST)
    return voxels


def _votes(looks: list[_Look], points_mm: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """At each point: the joint label, the chance that its number is right, and each pass's own label."""
    places = [to_unit(points_mm, look.box_mm).expand(2, -1, -1) for look in looks]
    pairs = list(zip(looks, places, strict=True))
    chances = torch.cat([features_at(look.foreground.sigmoid(), at)[..., 0] for look, at in pairs])
    asked = (chances > 0.5).any(0)
    logits = [torch.stack([features_at(maps, at[:, asked]) for maps in look.number_maps]).sum(0) for look, at in pairs]
    numbers = torch.cat(logits).softmax(-1)
    joint, sureness = torch.zeros_like(asked, dtype=torch.uint8), torch.zeros_like(chances[0])
    each = torch.zeros_like(chances, dtype=torch.uint8)
    sureness[asked], best = numbers.mean(0).max(-1)
    joint[asked], each[:, asked] = (best + 1).byte(), (numbers.argmax(-1) + 1).byte()
    return joint * (chances.mean(0) > 0.5), sureness, each * (chances > 0.5)


def _tags(final: np.ndarray, joint: np.ndarray, sureness: np.ndarray, each: np.ndarray) -> dict[str, dict[str, str]]:
    """Confidence is the lesser of the number's mean chance and the worst pass's overlap with the result."""
    tags = {}
    for label, name in enumerate(NAMES, start=1):
        kept, passes = final == label, each == label
        if kept.any():
            number = (sureness[kept] * (joint[kept] == label)).mean()
            extent = (2 * (passes & kept).sum(axis=1) / (passes.sum(axis=1) + kept.sum())).min()
            doubts = [UNSURE_NUMBER] * int(number < _SURE_NUMBER) + [UNSURE_EXTENT] * int(extent < _SURE_EXTENT)
            tags[name] = {DOUBTS_TAG: "; ".join(doubts), CONFIDENCE_TAG: f"{min(number, extent):.2f}"}
    return tags


def _by_name(landmarks: Tensor, network: TGDM) -> dict[str, np.ndarray]:
    counts = network.segmenter.counts.tolist()
    return {name: line[:count] for name, line, count in zip(NAMES, _array(landmarks), counts, strict=True)}


def _volume(image: sitk.Image, device: torch.device) -> Volume:
    values, box = sitk.GetArrayFromImage(image)[None], world_bounds(image).astype(np.float32)
    return Volume(_tensor(values, device), _tensor(box, device))


# DLPack, because torch 2.2 beside numpy 2, as in Slicer on macOS, has neither `from_numpy` nor `.numpy()`.
def _tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_dlpack(np.ascontiguousarray(array)).to(device)


def _array(tensor: Tensor) -> np.ndarray:
    return np.from_dlpack(tensor.detach().cpu().contiguous())
