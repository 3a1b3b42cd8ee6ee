"""TGDM's losses."""

import torch
from monai.losses import DiceCELoss, DiceLoss
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from slenderseg.cartilage.anatomy import IGNORED, NAMES
from slenderseg.networks.tgdm import Prediction
from slenderseg.training.rendering import Sample

_NUMBERED_VOXELS = 8000
_MATCHING_WEIGHT = 3.0
_dice = DiceLoss(smooth_nr=1.0, smooth_dr=1.0, squared_pred=True, reduction="none")
_tube_dice = DiceLoss(smooth_nr=60.0, smooth_dr=60.0, squared_pred=True, reduction="none")


def box_loss(logits: Tensor, share: Tensor) -> Tensor:
    return _dice(logits.sigmoid(), share).mean() + 3 * F.binary_cross_entropy_with_logits(logits, share)


def refiner_losses(logits: Tensor, batch: Sample) -> dict[str, Tensor]:
    """Each tube counts the same, so a thin tip weighs as much as a thick 6th."""
    target = _target(batch["shares"], batch["ignored"])
    logits = logits.masked_fill(batch["ignored"], -30)
    own, others = _tube_dice(logits.sigmoid(), target).flatten(1).mean(0)
    voxels = F.binary_cross_entropy_with_logits(logits, target)
    # A thin tip has too few voxels to count above, and yet the length rests on it.
    stations = F.binary_cross_entropy_with_logits(logits[:, 0].amax((2, 3)), target[:, 0].amax((2, 3)))
    return {"own": own, "others": 0.3 * others, "voxels": 3 * voxels, "stations": 0.4 * stations}


def segmenter_losses(prediction: Prediction, batch: Sample) -> dict[str, Tensor]:
    matching = [matching_loss(landmarks, batch) for landmarks in prediction.landmark_rounds]
    return segmentation_losses(prediction, batch) | {"matching": _MATCHING_WEIGHT * torch.stack(matching).mean()}


def segmentation_losses(prediction: Prediction, batch: Sample) -> dict[str, Tensor]:
    labels, share = batch["labels"][:, None], batch["share"]
    ignored = labels == IGNORED
    if prediction.classes is not None:
        certain_background = torch.zeros_like(prediction.classes[:1, :, :1, :1, :1])
        certain_background[:, 0] = 30
        logits = torch.where(ignored, certain_background, prediction.classes)
        return {"classes": DiceCELoss(to_onehot_y=True, softmax=True)(logits, labels * ((share > 0.5) & ~ignored))}
    target = _target(share, ignored)
    logits = prediction.foreground.masked_fill(ignored, -30)
    chances = logits.sigmoid()
    foreground = _dice(chances, target).mean() + 10 * F.binary_cross_entropy_with_logits(logits, target)
    return {"foreground": foreground, **_numbering_losses(prediction, chances, target, labels)}


def matching_loss(landmarks: Tensor, batch: Sample) -> Tensor:
    """Equation 8. A cartilage that is cut off has fewer targets than landmarks, and an absent one has none."""
    costs = torch.cdist(landmarks.detach(), batch["lines"]).square().cpu().numpy()
    counts, pairs = batch["landmark_counts"].tolist(), []
    for sample, shown in enumerate(batch["line_counts"].tolist()):
        for group, targets in enumerate(shown):
            rows, columns = linear_sum_assignment(costs[sample, group, : counts[group], :targets])
            pairs += [(sample, group, row, column) for row, column in zip(rows.tolist(), columns.tolist(), strict=True)]
    sample, group, row, column = torch.tensor(pairs, dtype=torch.long, device=landmarks.device).view(-1, 4).T
    distances = torch.linalg.vector_norm(landmarks[sample, group, row] - batch["lines"][sample, group, column], dim=-1)
    return distances.sum() / max(len(pairs), 1)


def _target(share: Tensor, ignored: Tensor) -> Tensor:
    """A voxel is cartilage when over half of it is, so the target is steeper than the share."""
    return (2 * share - 0.5).clamp_(0, 1).masked_fill_(ignored, 0)


def _numbering_losses(prediction: Prediction, chances: Tensor, target: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """On a sample of the voxels that are, or are taken for, cartilage. Each cartilage counts the same."""
    priority = ((target > 0) | (chances > 0.1)).flatten(1)
    picks = torch.stack([_evenly_picked(row) for row in priority])
    depth, height, width = target.shape[2:]
    voxels = torch.stack([picks % width, picks // width % height, picks // (width * height)], dim=-1)
    logits = prediction.numbers_at((voxels + 0.5) * 2 / voxels.new_tensor([width, height, depth]) - 1)
    chances, target, labels = (values.flatten(1).gather(1, picks) for values in (chances, target, labels))
    truth = (labels[..., None] == torch.arange(1, len(NAMES) + 1, device=labels.device)) * target[..., None]
    sizes = truth.sum(1, keepdim=True)
    weights = truth / (sizes + 20).sqrt()
    dice = _dice((logits.softmax(-1) * chances[..., None]).mT, truth.mT).flatten()
    return {
        "numbering": -0.5 * (weights * logits.log_softmax(-1)).sum() / weights.sum().clamp(min=1e-6),
        "each_cartilage": (dice * (sizes.flatten() > 1)).sum() / (sizes > 1).sum().clamp(min=1),
    }


def _evenly_picked(mask: Tensor) -> Tensor:
    places = mask.nonzero()[:, 0] if mask.any() else mask.new_zeros(1, dtype=torch.long)
    return places[torch.arange(_NUMBERED_VOXELS, device=mask.device) * len(places) // _NUMBERED_VOXELS]
