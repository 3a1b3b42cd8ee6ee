"""What travels in a segment's tags, and what an edit does to it."""

from collections.abc import Mapping

import numpy as np

STATUS_TAG = "SlenderSeg.Status"
DOUBTS_TAG = "SlenderSeg.Doubts"
CONFIDENCE_TAG = "SlenderSeg.Confidence"
BRUSHED_TAG = "SlenderSeg.Brushed"
STAMP_TAG = "SlenderSeg.Stamp"
"""Review state, volume and centre when SlenderSeg last saw the segment: an edit anywhere changes them."""
REVIEW_TAG = "Segmentation.Status"
NOT_STARTED, IN_PROGRESS, REVIEWED = "notstarted", "inprogress", "completed"
TAGS = (STATUS_TAG, DOUBTS_TAG, CONFIDENCE_TAG, BRUSHED_TAG, STAMP_TAG, REVIEW_TAG)

_STAMP_TOLERANCE = (5e-5, 2e-3, 2e-3, 2e-3)


def is_reviewed(tags: Mapping[str, str]) -> bool:
    return tags.get(REVIEW_TAG) == REVIEWED


def confidence_in(tags: Mapping[str, str]) -> float | None:
    numbers = _numbers(tags.get(CONFIDENCE_TAG, ""))
    return numbers[0] if numbers and 0 <= numbers[0] <= 1 else None


def restamped(tags: Mapping[str, str], volume_ml: float | None, centre_mm: np.ndarray | None) -> dict[str, str]:
    """Our tags for these voxels. If they were edited since the stamp, an earlier review no longer holds."""
    kept = {REVIEW_TAG: NOT_STARTED} | {key: tags[key] for key in TAGS if tags.get(key)}
    now = [volume_ml or 0.0, *(np.zeros(3) if centre_mm is None else centre_mm)]
    state_then, _, numbers = kept.get(STAMP_TAG, "").partition(" ")
    if len(then := _numbers(numbers)) == len(now) and (np.abs(np.subtract(now, then)) > _STAMP_TOLERANCE).any():
        kept.pop(CONFIDENCE_TAG, None)
        kept[BRUSHED_TAG] = "1"
        if state_then == REVIEWED or kept[REVIEW_TAG] == NOT_STARTED:
            kept[REVIEW_TAG] = IN_PROGRESS
    return kept | {STAMP_TAG: " ".join([kept[REVIEW_TAG], *(f"{value:.5f}" for value in now)])}


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split()]
    except ValueError:
        return []
