"""A CT through every stage of TGDM, to labels on its own grid."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from slenderseg.cartilage.anatomy import NAMES
from slenderseg.cartilage.checks import GLIMPSED
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.review import DOUBTS_TAG
from slenderseg.cartilage.tidying import tidied
from slenderseg.errors import InputError
from slenderseg.io.geometry import in_order_of, like, slices_covering, upright
from slenderseg.io.scanned_field import ScannedField
from slenderseg.io.volumes import check_hounsfield
from slenderseg.networks.confidence import Evidence, evidence_for, seen_in_each, shows_a_chest
from slenderseg.networks.following import Followed, followed
from slenderseg.networks.looks import Look, locate, looks_at
from slenderseg.networks.resampling import coarser, volume_of
from slenderseg.networks.tensors import as_array
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.views import from_unit, with_margin
from slenderseg.networks.voting import voted

_NO_CHEST = "No costal cartilage was found. Check that this is a CT of the chest, and that its orientation is right."
_NO_SURE_CAGE = (
    "No costal cartilage was found in a cage that could be numbered. Check that this is a CT of the chest, that its "
    "orientation is right, and that it shows more than the upper chest."
)
_BEYOND_THE_BOX = np.array([(-0.05, -0.05, -0.1), (0.05, 0.1, 0.05)])
"""More below and behind, where a 10th may lie that the locator overlooked."""


@dataclass(frozen=True)
class Segmented:
    segmentation: Segmentation
    landmarks_mm: dict[str, np.ndarray]
    template_mm: dict[str, np.ndarray]
    """Where the landmarks were before PSM moved them."""
    evidence: dict[str, Evidence]


@torch.inference_mode()
def segment_cartilages(ct: sitk.Image, network: TGDM, device: torch.device) -> Segmented:
    check_hounsfield(ct)
    network, scanned, settings = network.to(device).eval(), ScannedField(upright(ct)), network.preprocessing
    working = volume_of(scanned.ct, settings.voxel_mm, device)
    box = locate(coarser(working, settings.locator_voxel_mm), network)
    if box is None:
        raise InputError(_NO_CHEST)
    looks = looks_at(working, network, with_margin(box, settings.box_margin))
    return segmented_from(looks, ct, scanned, network)


@torch.inference_mode()
def segmented_from(looks: list[Look], ct: sitk.Image, scanned: ScannedField, network: TGDM) -> Segmented:
    scan, whole = scanned.ct, scanned.whole
    box = as_array(looks[0].box_mm).astype(float)
    block = slices_covering(scan, box + _BEYOND_THE_BOX * np.ptp(box, axis=0).max())
    part = scan[block[::-1]]
    landmarks = _by_name(torch.stack([look.landmarks_mm for look in looks]).mean(0), network)
    fine = followed(looks, landmarks, scanned, part, network) if network.refiner else Followed()
    tracks, sureness = fine.tracks, fine.sureness
    courses = landmarks | {
        name: np.concatenate([one.line_mm for one in tracks if one.name == name and not one.is_empty])
        for name in sureness
    }
    unconfirmed = [name for name in NAMES if network.refiner and name not in sureness]
    found = tidied(voted(looks, tracks, part), courses, unconfirmed)
    evidence = evidence_for(found, looks, tracks, sureness, unconfirmed)
    if not shows_a_chest(evidence):
        raise InputError(_NO_SURE_CAGE)
    labels = np.zeros(whole.GetSize()[::-1], np.uint8)
    labels[scanned.slices][block] = sitk.GetArrayViewFromImage(found)
    tags = {name: {DOUBTS_TAG: GLIMPSED} for name in [*fine.glimpsed, *sureness, *seen_in_each(looks)]}
    tags |= {name: one.tags() for name, one in evidence.items()}
    template = _by_name(from_unit(network.segmenter.psm.template, looks[0].box_mm), network)
    return Segmented(Segmentation(in_order_of(like(labels, whole), ct), tags), landmarks, template, evidence)


def _by_name(landmarks: Tensor, network: TGDM) -> dict[str, np.ndarray]:
    counts = network.segmenter.counts.tolist()
    return {name: line[:count] for name, line, count in zip(NAMES, as_array(landmarks), counts, strict=True)}
