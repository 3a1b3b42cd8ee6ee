"""The files of a result."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from slenderseg.cartilage.anatomy import IGNORED, LABELS, colour_of, tint_of
from slenderseg.cartilage.dicom_seg import DICOM_SEG_NAME, write_dicom_seg
from slenderseg.cartilage.findings import Findings
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.measures import Cartilage
from slenderseg.cartilage.overview import draw_overview
from slenderseg.cartilage.review import TAGS
from slenderseg.errors import InputError
from slenderseg.io.folders import Writer, check_can_be_folder, settle, write_together
from slenderseg.io.markups import Curve, write_curves
from slenderseg.io.segmentations import Segment, write_segmentation
from slenderseg.io.tables import write_table
from slenderseg.progress import Stopwatch
from slenderseg.version import VERSION

FORMAT_VERSION = 1
REVIEW = "review"
"""The origin of a result that was exported from the Slicer module."""
RESULT_NAMES = "cartilage.seg.nrrd", "centerlines.mrk.json", "measurements.csv", "overview.png", "result.json"
SEGMENTATION_NAME, RECORD_NAME = RESULT_NAMES[0], RESULT_NAMES[-1]
_DECIMALS = {"length_mm": 1, "width_mm": 1, "thickness_mm": 1, "volume_ml": 3, "mean_hu": 1, "calcified_pct": 1}
COLUMNS = ("cartilage", "status", *_DECIMALS, "confidence", "reviewed", "doubts")
_SIDES = {"L": "SCT^7771000^Left", "R": "SCT^24028007^Right"}
_TERMINOLOGY = (
    "Segmentation category and type - DICOM master list~SCT^123037004^Anatomical Structure"
    "~SCT^50016007^Costal cartilage~{side}~Anatomic codes - DICOM master list~^^~^^"
)


@dataclass(frozen=True)
class Origin:
    """What made a segmentation. Model and device are None when no network ran."""

    command: str
    ct: Path | None = None
    series: str | None = None
    model_sha256: str | None = None
    device: str | None = None
    stamp: str | None = None
    """Of the CT's files, from before they were read."""


def stamp_of(ct: Path) -> str:
    """It changes when a file is added, replaced or edited."""
    files = [path for path in sorted(ct.rglob("[!.]*")) if path.is_file()] if ct.is_dir() else [ct]
    states = [(path.name, (state := path.stat()).st_size, state.st_mtime_ns) for path in files]
    return hashlib.sha256(ascii([ct.resolve().parts[-3:], states]).encode()).hexdigest()[:16]


def check_folder(folder: Path, source: Path | None = None) -> None:
    """Refuse early to write where we cannot, or over a segmentation that someone has corrected."""
    check_can_be_folder(folder)
    settle(folder, RECORD_NAME)
    if not _is_same(earlier := folder / SEGMENTATION_NAME, source) and may_hold_corrections(folder):
        raise InputError(f"{earlier} may hold corrections, which would be lost. Choose another folder, or move it.")


def may_hold_corrections(folder: Path) -> bool:
    if not (folder / SEGMENTATION_NAME).exists():
        return False
    record, made = folder / RECORD_NAME, f'"segmentation_sha256": "{segmentation_sha256(folder)}"'
    return not record.exists() or made.encode() not in record.read_bytes()


def segmentation_sha256(folder: Path) -> str:
    return hashlib.sha256((folder / SEGMENTATION_NAME).read_bytes()).hexdigest()


def row_of(name: str, entry: Mapping[str, Any]) -> list[object]:
    """A cartilage's line in a table, from its entry in the record."""
    words = {"cartilage": name, "reviewed": "yes" if entry["reviewed"] else "no", "doubts": "; ".join(entry["doubts"])}
    return [words[column] if column in words else entry[column] for column in COLUMNS]


def write_result(
    folder: Path,
    ct: sitk.Image,
    segmentation: Segmentation,
    findings: Findings,
    origin: Origin,
    stopwatch: Stopwatch,
    source: Path | None = None,
    dicom_seg: bool = False,
) -> None:
    """A `source` that is the folder's segmentation stays as it is. An earlier DICOM SEG never does."""
    cartilages = list(findings.cartilages.values())
    picture = draw_overview(ct, segmentation.labels, findings)
    writers: dict[str, Writer] = {
        SEGMENTATION_NAME: lambda path: write_segmentation(
            path, segmentation.labels, _segments(findings, segmentation.labels)
        ),
        "centerlines.mrk.json": lambda path: write_curves(path, _curves(cartilages)),
        "measurements.csv": lambda path: _write_measurements(path, cartilages),
        "overview.png": lambda path: picture.save(path, "PNG", compress_level=3),
    }
    if dicom_seg and (scan := origin.ct):
        labels = segmentation.labels
        writers[DICOM_SEG_NAME] = lambda path: write_dicom_seg(path, scan, origin.series, labels, findings, origin)
    writers[RECORD_NAME] = lambda path: _write_record(path, ct, findings, origin, stopwatch, folder)
    if _is_same(folder / SEGMENTATION_NAME, source):
        del writers[SEGMENTATION_NAME]
    write_together(folder, writers, outdated=[DICOM_SEG_NAME])


def segment_of(name: str, tags: dict[str, str]) -> Segment:
    terminology = {"TerminologyEntry": _TERMINOLOGY.format(side=_SIDES[name[0]])}
    written = {key: tags[key] for key in TAGS if tags.get(key)}
    return Segment(name, f"costal cartilage {name}", LABELS[name], colour=colour_of(name), tags=terminology | written)


def hu_sum(ct: sitk.Image) -> int:
    return int(sitk.GetArrayViewFromImage(ct).sum(dtype=np.int64))


def _segments(findings: Findings, labels: sitk.Image) -> list[Segment]:
    segments = [segment_of(name, tags) for name, tags in findings.tags.items()]
    if sitk.GetArrayViewFromImage(labels).max() == IGNORED:
        segments.append(Segment("ignore", "ignore", IGNORED))
    return segments


def _scan(ct: sitk.Image, origin: Origin, folder: Path) -> dict[str, object]:
    path = origin.ct.resolve() if origin.ct else None
    is_beside = path is not None and path.anchor == folder.resolve().anchor
    return {
        "path": path and str(path),
        "relative_path": Path(os.path.relpath(str(path), folder.resolve())).as_posix() if is_beside else None,
        "series": origin.series,
        "stamp": origin.stamp,
        "size": ct.GetSize(),
        "spacing_mm": ct.GetSpacing(),
        "hu_sum": hu_sum(ct),
    }


def _curves(cartilages: list[Cartilage]) -> list[Curve]:
    return [Curve(c.name, c.centerline_mm, colour=tint_of(c.name)) for c in cartilages if c.centerline_mm is not None]


def _entry(cartilage: Cartilage) -> dict[str, Any]:
    values = {column: getattr(cartilage, column) for column in COLUMNS[1:]}
    return values | {key: round(values[key], places) for key, places in _DECIMALS.items() if values[key] is not None}


def _write_measurements(path: Path, cartilages: list[Cartilage]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_table(file, COLUMNS, (row_of(c.name, _entry(c)) for c in cartilages))


def _write_record(
    path: Path, ct: sitk.Image, findings: Findings, origin: Origin, stopwatch: Stopwatch, folder: Path
) -> None:
    is_new = path.with_name(SEGMENTATION_NAME).exists()
    record = {
        "format_version": FORMAT_VERSION,
        "software_version": VERSION,
        "command": origin.command,
        "model_sha256": origin.model_sha256,
        "device": origin.device,
        "timings_s": stopwatch.seconds(),
        "warnings": findings.warnings,
        "count_rests_on": findings.count_rests_on,
        "scan": _scan(ct, origin, folder),
        # Set only for a segmentation that a command could make again, and may therefore replace.
        "segmentation_sha256": segmentation_sha256(path.parent) if is_new and origin.command != REVIEW else None,
        "corrections_sha256": None if is_new else segmentation_sha256(folder),
        "cartilages": {name: _entry(cartilage) for name, cartilage in findings.cartilages.items()},
    }
    path.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def _is_same(path: Path, other: Path | None) -> bool:
    return other is not None and path.exists() and other.exists() and path.samefile(other)
