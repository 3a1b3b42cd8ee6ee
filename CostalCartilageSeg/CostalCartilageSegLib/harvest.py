"""The harvest plan of one result in the scene."""

import hashlib
from pathlib import Path

import numpy as np

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.plan_nodes import PlanNodes
from slenderseg.cartilage.annotation import indices_of
from slenderseg.cartilage.review import is_reviewed
from slenderseg.errors import InputError
from slenderseg.harvest.meshes import meshes_of
from slenderseg.harvest.plan_files import write_plan
from slenderseg.harvest.planning import Plan, Planner
from slenderseg.harvest.record import Record, moved_cuts_in, record_of, request_in
from slenderseg.harvest.request import Request
from slenderseg.harvest.wording import OUT_OF_DATE
from slenderseg.io.geometry import voxel_axes, world_bounds
from slenderseg.scene import markups
from slenderseg.scene.patients import patient_in_scene

_DRAGGED_MM = 0.05


class Harvest:
    """The stored plan is shown as it was made. It is worked out again only to move a cut or to export it."""

    def __init__(self, case: Case) -> None:
        self.case, self.nodes = case, PlanNodes(case.segmentation)
        self._worked_out: tuple[Record, Planner, Plan] | None = None

    @property
    def record(self) -> Record | None:
        """What `plan.json` holds, but for the profiles. None if there is no plan."""
        record = self.nodes.read()
        if record:
            record["out_of_date"] = record["basis"] != self._basis()
            self.nodes.show_state(record["out_of_date"])
        return record

    def make(self, request: Request) -> Record:
        """Cuts that were moved stay, if neither the request nor a voxel has changed."""
        before, planner = self.nodes.read(), self._planner(request)
        is_same = before and before["basis"]["voxels"] == self._basis()["voxels"] and request_in(before) == request
        return self._show(planner, planner.plan(moved_cuts_in(before) if before and is_same else {}))

    def move_cut(self, number: int, point_mm: np.ndarray) -> Record:
        """To the place on its cartilage that is nearest an LPS point."""
        planner, plan = self._current()
        if not 1 <= number <= len(plan.cuts):
            raise InputError(f"The plan has no cut {number}. Its cuts are 1 to {len(plan.cuts)}.")
        return self._show(planner, planner.with_cut_at(plan, number, point_mm))

    def follow_dragged_cuts(self) -> None:
        record, node = self.record, self.nodes.cuts
        if record and node and not record["out_of_date"]:
            points = markups.points_of(node)
            if len(points) != len(record["cuts"]):
                # Slicer lets a point's position be cleared, which moves no cut.
                self.nodes.place_cuts(record)
                return
            for cut, point in zip(record["cuts"], points, strict=True):
                if np.linalg.norm(point - cut["point_mm"]) > _DRAGGED_MM:
                    self.move_cut(cut["number"], point)
                    # Moving one can move and renumber the others.
                    return

    def reset_cuts(self) -> Record:
        planner, _ = self._current()
        return self._show(planner, planner.plan())

    def export(self, folder: Path) -> Record:
        """Write the command line's `plan.json`, `plan.html` and STL files."""
        self.follow_dragged_cuts()
        planner, plan = self._current()
        self._show(planner, plan)
        return write_plan(folder, plan, self.case.nodes.volume.GetName())

    def remove(self) -> None:
        self.nodes.remove()
        self._worked_out = None

    def _current(self) -> tuple[Planner, Plan]:
        record = self.record
        if record is None:
            raise InputError("There is no plan yet. Press Plan.")
        if record["out_of_date"]:
            raise InputError(OUT_OF_DATE)
        if self._worked_out and self._worked_out[0] == record:
            return self._worked_out[1:]
        planner = self._planner(request_in(record))
        return planner, planner.plan(moved_cuts_in(record))

    def _planner(self, request: Request) -> Planner:
        findings, nodes = self.case.findings, self.case.nodes
        return Planner(nodes.ct(), self.case.labels, findings, request, patient_in_scene(nodes.volume))

    def _show(self, planner: Planner, plan: Plan) -> Record:
        self.nodes.write(record_of(plan, with_cartilages=False) | {"basis": self._basis()}, meshes_of(plan))
        record = self.record
        assert record
        self._worked_out = record, planner, plan
        return record

    def _basis(self) -> Record:
        """All that an edit can change of what the plan rests on."""
        annotation, ct, digest = self.case.annotation, self.case.nodes.ct(), hashlib.sha256()
        # Counted in one direction, since Slicer may reverse a CT's slices when it reopens a scene.
        axes, last = voxel_axes(ct), np.array(ct.GetSize()[::-1]) - 1
        is_reversed = axes[np.abs(axes).argmax(axis=0), range(3)] < 0
        for name, voxels in annotation.voxels.items():
            indices = np.abs(indices_of(ct, voxels) - last * is_reversed)
            digest.update(name.encode() + np.sort(indices @ (2**40, 2**20, 1)).astype("<i8").tobytes())
        reviewed = [name for name, tags in annotation.tags.items() if is_reviewed(tags)]
        return {
            "voxels": [digest.hexdigest(), *(world_bounds(ct) + 1e-4).round(1).ravel().tolist()],
            "reviewed": reviewed,
        }
