"""Tell when a stored plan is older than its segmentation, and mark it so."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.result_files import hu_sum
from slenderseg.io.folders import text_writer, write_together
from slenderseg.io.geometry import upright

RECORD_NAME, REPORT_NAME = "plan.json", "plan.html"
_CURRENT, _OUTDATED = '<div id="out-of-date" hidden="">', '<div id="out-of-date">'


def labels_sha256(labels: sitk.Image) -> str:
    """The same for the same voxels in any order."""
    image = upright(labels)
    values = sitk.GetArrayViewFromImage(image).ravel()
    marked = np.flatnonzero(values).astype("<i8")
    return hashlib.sha256(marked.tobytes() + values[marked].tobytes()).hexdigest()


def mark_outdated_plans(folder: Path, ct: sitk.Image, labels: sitk.Image) -> list[Path]:
    """Stamp each plan in or just under a result's folder that is of this CT, but not of these labels."""
    marked = []
    for place in (path.parent for pattern in ("", "*/") for path in folder.glob(pattern + RECORD_NAME)):
        record, report = stored_plan(place), place / REPORT_NAME
        if record.get("scan_hu_sum") == hu_sum(ct) and record["segmentation_sha256"] != labels_sha256(labels):
            texts = {}
            if report.exists():
                texts[REPORT_NAME] = report.read_text(encoding="utf-8").replace(_CURRENT, _OUTDATED)
            texts[RECORD_NAME] = json.dumps(record | {"out_of_date": True}, indent=1) + "\n"
            write_together(place, {name: text_writer(text) for name, text in texts.items()})
            marked.append(place)
    return marked


def stored_plan(folder: Path) -> dict[str, Any]:
    """Empty unless the folder holds a plan of ours."""
    try:
        record = json.loads((folder / RECORD_NAME).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return record if isinstance(record, dict) and "segmentation_sha256" in record else {}
