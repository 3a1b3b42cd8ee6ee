"""The steps from a CT to its result folder, for one scan or a cohort. Only segmenting loads torch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from slenderseg.cartilage.cohorts import Cohort, ScanOutcome
from slenderseg.cartilage.dicom_seg import DICOM_SEG_NAME, check_dicom_seg_source
from slenderseg.cartilage.findings import examine
from slenderseg.cartilage.label_files import Segmentation, read_segmentation
from slenderseg.cartilage.result_files import (
    RECORD_NAME,
    SEGMENTATION_NAME,
    Origin,
    check_folder,
    may_hold_corrections,
    stamp_of,
    write_result,
)
from slenderseg.cartilage.result_folders import read_result
from slenderseg.errors import InputError
from slenderseg.harvest.outdating import mark_outdated_plans
from slenderseg.io.folders import check_can_be_folder, settle
from slenderseg.io.volumes import read_ct
from slenderseg.progress import Progress, Stopwatch
from slenderseg.ranks import ALONE, Rank
from slenderseg.results import CartilageResult

if TYPE_CHECKING:
    from slenderseg.networks.cartilage_job import CartilageSegmenter

KEPT_CORRECTIONS = "The folder's segmentation has been corrected, so it was measured and not replaced."
_REMOVED_SEG = f"{DICOM_SEG_NAME} was of the earlier result, and is removed. Give --dicom-seg for a new one."


@dataclass(frozen=True)
class ScanRun:
    ct: sitk.Image
    folder: Path
    origin: Origin
    stopwatch: Stopwatch
    source: Path | None
    """The segmentation that is being measured."""
    dicom_seg: bool

    @classmethod
    def start(
        cls, origin: Origin, folder: Path, progress: Progress, source: Path | None = None, dicom_seg: bool = False
    ) -> ScanRun:
        stopwatch, path = Stopwatch(progress), origin.ct
        assert path
        stopwatch.start("Reading", 0.0)
        check_folder(folder, source)
        if dicom_seg:
            check_dicom_seg_source(path, origin.series)
        origin = replace(origin, stamp=stamp_of(path) if path.exists() else None)
        return cls(read_ct(path, origin.series), folder, origin, stopwatch, source, dicom_seg)

    def segment(self, segmenter: CartilageSegmenter) -> CartilageResult:
        self.stopwatch.start("Segmenting", 0.35)
        segmentation, device = segmenter(self.ct)
        origin = replace(self.origin, model_sha256=segmenter.model.sha256, device=device)
        return replace(self, origin=origin).finish(segmentation)

    def finish(self, segmentation: Segmentation) -> CartilageResult:
        self.stopwatch.start("Measuring", 0.75)
        findings = examine(self.ct, segmentation)
        self.stopwatch.start("Writing", 0.9)
        notes = [_REMOVED_SEG] * (not self.dicom_seg and (self.folder / DICOM_SEG_NAME).exists())
        write_result(
            self.folder, self.ct, segmentation, findings, self.origin, self.stopwatch, self.source, self.dicom_seg
        )
        outdated = mark_outdated_plans(self.folder, self.ct, segmentation.labels)
        notes += [f"The plan in {place} is now out of date, and marked so. Plan again." for place in outdated]
        return CartilageResult(self.folder, findings.cartilages, (*findings.warnings, *notes), findings.count_rests_on)


def load_segmenter(model: Path | None, device: str, rank: Rank = ALONE) -> CartilageSegmenter:
    from slenderseg.networks.cartilage_job import CartilageSegmenter

    return CartilageSegmenter(model, device, rank.local)


def run_cohort(
    scans: Sequence[Path],
    folder: Path,
    series: str | None,
    dicom_seg: bool,
    model: Path | None,
    device: str,
    rank: Rank,
    progress: Progress,
    on_scan: Callable[[ScanOutcome], None],
) -> list[ScanOutcome]:
    """A bad scan stops no other. However the run ends, the tables say which scans are done."""
    check_can_be_folder(folder)
    cohort = Cohort(scans, folder, series, dicom_seg)
    members = rank.share_of(cohort.members)
    # First of all, so that a faster rank does not take an earlier run's failure for this one's.
    for _, subfolder in members:
        cohort.note_failure(subfolder, None)
    progress("Loading the model", 0.0)
    segmenter = load_segmenter(model, device, rank)
    cohort.model_sha256 = segmenter.model.sha256

    def run(place: int, ct: Path, subfolder: Path) -> ScanOutcome:
        def report(step: str, share: float) -> None:
            progress(f"Scan {place + 1} of {len(members)}: {step}", (place + share) / len(members))

        try:
            settle(subfolder, RECORD_NAME)
            if finished := cohort.finished(ct, subfolder):
                return finished
            result = _member(Origin("cartilage", ct, series), subfolder, dicom_seg, segmenter, report)
        except InputError as error:
            return ScanOutcome(ct, subfolder, str(error))
        except (OSError, MemoryError) as error:
            return ScanOutcome(ct, subfolder, f"{error or 'Out of memory'}. Check the path, the disk and the memory.")
        return ScanOutcome(ct, subfolder, None, result.found, result.warnings)

    try:
        for place, (ct, subfolder) in enumerate(members):
            outcome = run(place, ct, subfolder)
            cohort.note_failure(subfolder, outcome.failure)
            on_scan(outcome)
    finally:
        outcomes = cohort.write_tables()
    return outcomes


def _member(
    origin: Origin, folder: Path, dicom_seg: bool, segmenter: CartilageSegmenter, progress: Progress
) -> CartilageResult:
    if not (may_hold_corrections(folder) and (folder / RECORD_NAME).exists()):
        return ScanRun.start(origin, folder, progress, None, dicom_seg).segment(segmenter)
    source, stored = folder / SEGMENTATION_NAME, read_result(folder)
    measuring = replace(origin, command="measure", model_sha256=stored.origin.model_sha256)
    run = ScanRun.start(measuring, folder, progress, source, dicom_seg)
    if not stored.is_of(run.ct):
        raise InputError(f"{source} may hold corrections, and is of another scan. Choose another folder, or move it.")
    corrected = read_segmentation(source, run.ct)
    return run.finish(replace(corrected, warnings=(KEPT_CORRECTIONS, *corrected.warnings)))
