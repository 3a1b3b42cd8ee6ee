"""Segment, open, plan and export, on a scene and a worker that are handed in. No Qt."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.harvest import Harvest
from slenderseg.cartilage.label_files import Segmentation, read_segmentation
from slenderseg.cartilage.phantom import make_phantom
from slenderseg.cartilage.result_files import REVIEW, SEGMENTATION_NAME, Origin, write_result
from slenderseg.cartilage.result_folders import read_result
from slenderseg.cartilage.training_sets import add_case
from slenderseg.errors import InputError
from slenderseg.harvest.outdating import mark_outdated_plans
from slenderseg.harvest.request import GraftSize, Request
from slenderseg.harvest.technique_files import read_technique
from slenderseg.io.volumes import as_hounsfield, case_name, patient_of, read_ct
from slenderseg.progress import Progress, Stopwatch, silent
from slenderseg.scene.logic import WorkerLogic
from slenderseg.scene.patients import note_patient, patient_in_scene
from slenderseg.scene.volumes import Node, add_volume, image_in_world, image_of
from slenderseg.scene.worker import Job, JobError, Worker

_ORIGIN = "SlenderSeg.Origin"


@dataclass(frozen=True)
class _Input:
    volume: Node
    image: sitk.Image
    is_on_own_grid: bool


class CostalCartilageSegLogic(WorkerLogic):
    """`segment` does a whole run. A panel calls `start`, then `is_running` from a timer, then `finish`."""

    def __init__(self, scene: Node, worker: Worker | None = None) -> None:
        super().__init__(scene, worker, "CostalCartilageSeg", "cartilage")
        self._input: _Input | None = None

    def load_phantom(self) -> Node:
        return add_volume(self.scene, make_phantom().ct, "Phantom chest")

    def segment(
        self, volume: Node, device: str = "auto", model: Path | None = None, progress: Progress = silent
    ) -> Case:
        return self._wait_for(self.start(volume, device, model), progress, self.finish)

    def start(self, volume: Node | None, device: str = "auto", model: Path | None = None) -> Job:
        if volume is None:
            raise InputError("No CT is chosen. Load a chest CT and choose it, or try a sample.")
        image, is_on_own_grid = image_in_world(volume)
        with self._new_job() as job:
            self._input = _Input(volume, as_hounsfield(image), is_on_own_grid)
            ct = job.folder / "CT.nrrd"
            sitk.WriteImage(self._input.image, str(ct))
            command = ["-m", "slenderseg", "cartilage", str(ct), "-o", str(job.folder / "result"), "--progress"]
            job.start([*command, "--device", device, *([f"--model={model}"] if model else [])])
        return job

    def is_running(self) -> bool:
        if self._input and self._input.volume.GetScene() is None:
            self.cancel()
            raise JobError("The CT was removed from the scene, so the run was stopped.")
        return super().is_running()

    def finish(self) -> Case:
        """Bring the finished run into the scene, as new nodes."""
        try:
            if self.job is None or self._input is None:
                raise JobError("No run has finished.")
            source, folder = self._input, self.job.folder / "result"
            origin, labels = read_result(folder).origin, read_segmentation(folder / SEGMENTATION_NAME, source.image)
        finally:
            self.cancel()
        volume = source.volume
        if not source.is_on_own_grid or not _is_still(volume, source.image):
            # Corrections and lengths need a straight grid that lies on the anatomy.
            volume = add_volume(self.scene, source.image, f"{volume.GetName()} (as placed)")
            note_patient(volume, patient_in_scene(source.volume))
        storage = volume.GetStorageNode()
        is_one_file = storage and storage.GetFileName() and not storage.GetNumberOfFileNames() > 1
        return _create(volume, labels, replace(origin, ct=Path(storage.GetFileName()) if is_one_file else None))

    def cancel(self) -> None:
        self._input = None
        super().cancel()

    def open_result(self, folder: Path, volume: Node | None = None) -> Case:
        """Load a result that a command wrote, onto `volume` if that is its CT, or else with the CT that it names."""
        stored = read_result(folder)
        if volume is None or volume.GetParentTransformNode() or not stored.is_of(ct := as_hounsfield(image_of(volume))):
            path, volume = stored.origin.ct, None
            if path is None or not stored.is_of(ct := read_ct(path, stored.origin.series)):
                raise InputError(
                    f"The CT of {folder} has moved or changed. Load it, choose it as the CT, and open this again."
                )
        labels = read_segmentation(folder / SEGMENTATION_NAME, ct)
        if volume is None and (path := stored.origin.ct):
            volume = add_volume(self.scene, ct, case_name(path) if case_name(path).lower() != "ct" else folder.name)
            note_patient(volume, patient_of(path, stored.origin.series))
        return _create(volume, labels, stored.origin)

    def origin_of(self, case: Case) -> Origin:
        """Where the case's CT came from, and the model and device that segmented it."""
        stored = json.loads(case.segmentation.GetAttribute(_ORIGIN) or '{"command": "review"}')
        return Origin(**stored | {"ct": Path(stored["ct"]) if stored.get("ct") else None})

    def export(self, case: Case, folder: Path) -> None:
        """Write the command line's five files, over any that are there."""
        findings, origin = case.findings, replace(self.origin_of(case), command=REVIEW)
        left_out = [
            f"The segment {name!r} is not named like L7, and was left out." for name in case.nodes.unnamed_segments()
        ]
        findings = replace(findings, warnings=(*findings.warnings, *left_out))
        write_result(folder, case.nodes.ct(), Segmentation(case.labels), findings, origin, Stopwatch(silent))
        mark_outdated_plans(folder, case.nodes.ct(), case.labels)

    def plan(
        self,
        case: Case,
        technique: str | Path,
        *,
        ear: str | None = None,
        ear_height_mm: float | None = None,
        ear_width_mm: float | None = None,
        helix_mm: float | None = None,
        age_years: float | None = None,
        donor_side: str | None = None,
        grafts: Sequence[GraftSize] = (),
    ) -> Harvest:
        """As `slenderseg.api.plan`, into the scene. It replaces the case's plan."""
        sizes, harvest = (ear_height_mm, ear_width_mm, helix_mm), self.harvest_of(case)
        harvest.make(Request(read_technique(technique), ear, *sizes, age_years, donor_side, grafts))
        return harvest

    def harvest_of(self, case: Case) -> Harvest:
        return Harvest(case)

    def add_to_training_set(self, case: Case, folder: Path) -> Path:
        """Gives the case's own subfolder."""
        findings = case.findings
        return add_case(folder, case.nodes.ct(), case.labels, findings)


def _is_still(volume: Node, image: sitk.Image) -> bool:
    """False if the volume was moved while the worker ran."""
    return not volume.GetParentTransformNode() and image_of(volume).IsSameImageGeometryAs(image)


def _create(volume: Node, labels: Segmentation, origin: Origin) -> Case:
    case = Case.create(volume, labels)
    case.segmentation.SetAttribute(_ORIGIN, json.dumps(vars(origin), default=str))
    return case
