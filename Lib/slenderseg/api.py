"""SlenderSeg's public functions, one for each command.

Input that cannot be used raises `InputError`, whose message names the cause and the remedy. Nothing is
printed: long work calls `progress(step, share)`, and an exception raised there cancels it.

Each function imports what it needs when called, so that measuring loads no torch and training from packs
no SimpleITK.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from slenderseg.errors import InputError
from slenderseg.progress import Progress, Stopwatch, silent
from slenderseg.ranks import ALONE, launched_rank
from slenderseg.results import CartilageResult, CohortResult, NerveResult, PlanResult
from slenderseg.training.settings import TrainingSettings

if TYPE_CHECKING:
    from slenderseg.cartilage.cohorts import ScanOutcome
    from slenderseg.networks.diagnosis import Diagnosis
    from slenderseg.training.evaluation import Evaluation
    from slenderseg.training.nerve_evaluation import NerveEvaluation

__all__ = ["CartilageResult", "CohortResult", "InputError", "NerveResult", "PlanResult", "TrainingSettings"]
__all__ += ["cartilage", "cohort", "demo", "doctor", "evaluate", "grow", "measure", "nerves", "plan", "train"]

AnyPath = str | PathLike[str]


def cartilage(
    ct: AnyPath,
    output: AnyPath,
    *,
    series: str | None = None,
    device: str = "auto",
    model: AnyPath | None = None,
    dicom_seg: bool = False,
    progress: Progress = silent,
) -> CartilageResult:
    """Segment, number and measure the cartilages of one CT, and write the result into the folder `output`."""
    from slenderseg.cartilage.result_files import Origin
    from slenderseg.cartilage_runs import ScanRun, load_segmenter

    run = ScanRun.start(Origin("cartilage", Path(ct), series), Path(output), progress, None, dicom_seg)
    run.stopwatch.start("Loading the model", 0.2)
    return run.segment(load_segmenter(Path(model) if model else None, device))


def cohort(
    cts: Sequence[AnyPath],
    output: AnyPath,
    *,
    series: str | None = None,
    device: str = "auto",
    model: AnyPath | None = None,
    dicom_seg: bool = False,
    distributed: bool = False,
    progress: Progress = silent,
    on_scan: Callable[[ScanOutcome], None] = lambda _: None,
) -> CohortResult:
    """Run `cartilage` on each CT that has no result yet, into a subfolder each, and write one table of all.

    A bad scan is a failure in the result. With `distributed`, the ranks of torchrun or srun share the scans out.
    """
    from slenderseg.cartilage_runs import run_cohort

    if isinstance(cts, str) or not cts:
        raise InputError("A cohort needs a list of CTs. Give at least one.")
    folder, rank = Path(output), launched_rank() if distributed else ALONE
    paths, weights = list(map(Path, cts)), Path(model) if model else None
    scans = run_cohort(paths, folder, series, dicom_seg, weights, device, rank, progress, on_scan)
    return CohortResult(folder, tuple(scans))


def measure(
    ct: AnyPath,
    segmentation: AnyPath,
    output: AnyPath,
    *,
    series: str | None = None,
    dicom_seg: bool = False,
    progress: Progress = silent,
) -> CartilageResult:
    """Write the same result for a corrected or foreign segmentation: a `.seg.nrrd`, or a label map of 1 to 20."""
    from slenderseg.cartilage.label_files import read_segmentation
    from slenderseg.cartilage.result_files import Origin
    from slenderseg.cartilage_runs import ScanRun

    source = Path(segmentation)
    run = ScanRun.start(Origin("measure", Path(ct), series), Path(output), progress, source, dicom_seg)
    return run.finish(read_segmentation(source, run.ct))


def plan(
    ct: AnyPath,
    segmentation: AnyPath,
    output: AnyPath,
    *,
    technique: AnyPath,
    ear: str | None = None,
    ear_height_mm: float | None = None,
    ear_width_mm: float | None = None,
    helix_mm: float | None = None,
    age_years: float | None = None,
    donor_side: str | None = None,
    grafts: Sequence[str | Sequence[float]] = (),
    series: str | None = None,
    progress: Progress = silent,
) -> PlanResult:
    """Plan the harvest for the `ear` to be built, or for a nose's `grafts`. Too little cartilage is no error."""
    from slenderseg.cartilage.findings import examine
    from slenderseg.cartilage.label_files import read_segmentation
    from slenderseg.harvest import wording
    from slenderseg.harvest.plan_files import write_plan
    from slenderseg.harvest.planning import Planner
    from slenderseg.harvest.request import Request
    from slenderseg.harvest.technique_files import read_technique
    from slenderseg.io.folders import check_can_be_folder
    from slenderseg.io.volumes import case_name, read_ct_and_patient

    sizes = ear_height_mm, ear_width_mm, helix_mm
    request, folder = Request(read_technique(technique), ear, *sizes, age_years, donor_side, grafts), Path(output)
    check_can_be_folder(folder)
    progress("Reading", 0.0)
    scan, patient = read_ct_and_patient(Path(ct), series)
    labelled = read_segmentation(Path(segmentation), scan, must_align=True)
    progress("Planning", 0.3)
    planner = Planner(scan, labelled.labels, examine(scan, labelled), request, patient)
    made = planner.plan()
    progress("Writing", 0.7)
    record = write_plan(folder, made, case_name(Path(ct)))
    summary = wording.title_of(record), wording.verdict_of(record), *wording.faults_of(record)
    return PlanResult(
        folder, made.feasible, made.verdict, made.spare_mm, made.pieces, made.cuts, summary, made.cautions
    )


def nerves(
    images: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    *,
    um_per_pixel: float | None = None,
    frames: AnyPath | None = None,
    device: str = "auto",
    model: AnyPath | None = None,
    distributed: bool = False,
    progress: Progress = silent,
) -> NerveResult:
    """Trace and measure frames, folders or mosaics. A bad frame is a failure in the result, unless all are bad.

    Frames that `output` already holds are not traced again. With `distributed`, ranks share them out.
    """
    from slenderseg.io.folders import check_can_be_folder
    from slenderseg.nerves.batch import run_frames
    from slenderseg.nerves.identities import identities_of
    from slenderseg.nerves.listing import list_frames
    from slenderseg.nerves.scale import HRT_UM_PER_PIXEL, check_scale
    from slenderseg.nerves.study import Study, check_is_no_other_result

    stopwatch, rank = Stopwatch(silent), launched_rank() if distributed else ALONE
    study = Study(Path(output), HRT_UM_PER_PIXEL if um_per_pixel is None else um_per_pixel)
    check_scale(study.um_per_pixel)
    check_can_be_folder(study.folder)
    check_is_no_other_result(study.folder)
    listed = list_frames([Path(images)] if isinstance(images, str | PathLike) else list(map(Path, images)))
    identities, study.warnings = identities_of(listed, Path(frames) if frames else None)
    progress("Loading the model", 0.0)
    stopwatch.start("Loading the model", 0.0)
    from slenderseg.networks.nerve_job import NerveSegmenter

    segmenter = NerveSegmenter(Path(model) if model else None, device, rank.local)
    stopwatch.start("Frames", 0.0)
    if not run_frames(study, listed, identities, segmenter, progress, rank):
        return NerveResult(study.folder, (), (), {}, (), is_complete=False)
    if not study.frames:
        raise InputError(next(iter(study.failures.values())))
    study.warnings += filter(None, [segmenter.fallback_reason, segmenter.caution])
    used = {"model_sha256": segmenter.sha256, "device": str(segmenter.device)}
    study.run = used | {"timings_s": stopwatch.seconds()}
    study.write(rank.index)
    return NerveResult(study.folder, tuple(study.frames), tuple(study.subjects), study.failures, tuple(study.warnings))


def grow(
    ct: AnyPath, tracing: AnyPath, output: AnyPath, *, series: str | None = None, progress: Progress = silent
) -> CartilageResult:
    """Grow labels from the curves of a `.mrk.json`, named like `L7`, `L6-L7` or `ignore`, and write that result."""
    from slenderseg.cartilage.growing import grow_labels
    from slenderseg.cartilage.label_files import Segmentation
    from slenderseg.cartilage.result_files import Origin
    from slenderseg.cartilage.tracing import read_tracing
    from slenderseg.cartilage.unfolding import chest_axis
    from slenderseg.cartilage_runs import ScanRun

    strokes = read_tracing(Path(tracing))
    if Path(tracing).resolve() == Path(output, "centerlines.mrk.json").resolve():
        raise InputError(f"The result would replace {tracing}. Choose another output folder.")
    run = ScanRun.start(Origin("grow", Path(ct), series), Path(output), progress)
    run.stopwatch.start("Growing", 0.2)
    return run.finish(Segmentation(grow_labels(run.ct, strokes, chest_axis(run.ct))))


def demo(output: AnyPath, *, device: str = "auto", progress: Progress = silent) -> CartilageResult:
    """Write a phantom chest as `phantom.nrrd` with its true labels, and run `cartilage` on it."""
    from slenderseg.cartilage.phantom import make_phantom
    from slenderseg.cartilage.result_files import check_folder
    from slenderseg.io.folders import write_together
    from slenderseg.io.volumes import write_volume
    from slenderseg.networks.devices import choose_device

    folder = Path(output)
    check_folder(folder)
    choose_device(device)
    progress("Making the phantom", 0.0)
    phantom = make_phantom()
    volumes = {"phantom-labels.nrrd": phantom.labels, "phantom.nrrd": phantom.ct}
    write_together(folder, {name: partial(write_volume, image=image) for name, image in volumes.items()})
    return cartilage(folder / "phantom.nrrd", folder, device=device, progress=progress)


def train(
    task: str,
    data: AnyPath,
    run: AnyPath,
    settings: TrainingSettings | None = None,
    *,
    pack_only: bool = False,
    progress: Progress = silent,
) -> Path:
    """Train in the folder `run`, or go on from its checkpoint. Returns the model, or with `pack_only` the packs."""
    _check_task(task)
    if task == "nerves":
        from slenderseg.training.nerve_runs import run_nerve_training

        if pack_only:
            raise InputError("Frames are small and need no packing. Leave out --pack-only.")
        return run_nerve_training(Path(data), Path(run), settings or TrainingSettings(), progress)
    from slenderseg.training.runs import run_training

    return run_training(Path(data), Path(run), settings or TrainingSettings(), pack_only, progress)


@overload
def evaluate(
    task: Literal["cartilage"], predictions: AnyPath, truth: AnyPath, *, convention: str = ..., progress: Progress = ...
) -> Evaluation: ...
@overload
def evaluate(
    task: Literal["nerves"], predictions: AnyPath, truth: AnyPath, *, progress: Progress = ...
) -> NerveEvaluation: ...
def evaluate(
    task: str, predictions: AnyPath, truth: AnyPath, *, convention: str = "present", progress: Progress = silent
) -> Evaluation | NerveEvaluation:
    """Score two segmentations, or two folders whose cases or frames match by name."""
    _check_task(task)
    if task == "nerves":
        from slenderseg.training.nerve_evaluation import evaluate_nerves

        return evaluate_nerves(Path(predictions), Path(truth), progress)
    from slenderseg.training.evaluation import evaluate_folders

    return evaluate_folders(Path(predictions), Path(truth), convention, progress)


def doctor() -> Diagnosis:
    """Versions, the device and the models, checked by running a real kernel and loading each model."""
    from slenderseg.networks.diagnosis import diagnose

    return diagnose()


def _check_task(task: str) -> None:
    if task not in ("cartilage", "nerves"):
        raise InputError(f"{task!r} is not a task. Give cartilage or nerves.")
