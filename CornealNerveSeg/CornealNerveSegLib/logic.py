"""Trace a folder, and step through its result, on a scene and a worker that are handed in. No Qt."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from CornealNerveSegLib.frame_nodes import FrameNodes, remove_frame_nodes
from slenderseg.errors import InputError
from slenderseg.nerves.frame_files import checksum_of
from slenderseg.nerves.morphometry import measure_nerves
from slenderseg.nerves.simulator import simulate
from slenderseg.nerves.study import RECORD_NAME, Study
from slenderseg.nerves.training_sets import add_frame
from slenderseg.nerves.view import View
from slenderseg.progress import Progress, silent
from slenderseg.scene.logic import WorkerLogic
from slenderseg.scene.volumes import Node
from slenderseg.scene.worker import Job, JobError, Worker

_SAMPLES = 4


class CornealNerveSegLogic(WorkerLogic):
    """The result's folder holds the study. The scene holds one frame of it, and remembers which."""

    def __init__(self, scene: Node, worker: Worker | None = None) -> None:
        super().__init__(scene, worker, "CornealNerveSeg", "nerves")
        self._study: Study | None = None
        self._nodes: FrameNodes | None = None
        self._running: tuple[Path, int | None] | None = None

    def write_samples(self, folder: Path) -> list[np.ndarray]:
        """Simulated frames of two eyes. Gives their true centerlines."""
        folder.mkdir(parents=True, exist_ok=True)
        frames = [simulate((2**20, number), "nerves") for number in range(_SAMPLES)]
        for number, frame in enumerate(frames):
            Image.fromarray(frame.pixels).save(folder / f"simulated_{'OD' if number < 2 else 'OS'}_{number + 1}.png")
        return [frame.centerlines for frame in frames]

    def segment(
        self,
        frames: Path,
        output: Path,
        um_per_pixel: float | None = None,
        table: Path | None = None,
        device: str = "auto",
        model: Path | None = None,
        progress: Progress = silent,
    ) -> Study:
        return self._wait_for(self.start(frames, output, um_per_pixel, table, device, model), progress, self.finish)

    def start(
        self,
        frames: Path | None,
        output: Path | None,
        um_per_pixel: float | None = None,
        table: Path | None = None,
        device: str = "auto",
        model: Path | None = None,
    ) -> Job:
        if frames is None or output is None:
            raise InputError("Choose the folder of frames, and a folder for the results.")
        if self.job is None:
            self.close()
        options = {"--um-per-pixel": um_per_pixel, "--frames": table, "--device": device, "--model": model}
        command = ["-m", "slenderseg", "nerves", str(frames.absolute()), f"--output={output}", "--progress"]
        with self._new_job() as job:
            self._running = output, _written_at(output)
            job.start([*command, *(f"{flag}={value}" for flag, value in options.items() if value is not None)])
        return job

    def is_running(self) -> bool:
        running = self._running
        try:
            return super().is_running()
        except JobError:
            # The command fails if one frame does, but has then written the result of the rest.
            if running is None or _written_at(running[0]) == running[1]:
                raise
            self._running = running
            return False

    def finish(self) -> Study:
        running = self._running
        self.cancel()
        if running is None:
            raise JobError("No run has finished.")
        return self.open_result(running[0])

    def cancel(self) -> None:
        self._running = None
        super().cancel()

    @property
    def study(self) -> Study | None:
        folder = self.settings().GetParameter("study")
        if not folder or self._study is None or self._study.folder != Path(folder):
            self._study = Study.read(Path(folder)) if folder else None
        return self._study

    @property
    def index(self) -> int | None:
        images, shown = (
            [frame.image for frame in self.study.frames] if self.study else [],
            self.settings().GetParameter("image"),
        )
        return images.index(shown) if shown in images else None

    @property
    def nodes(self) -> FrameNodes | None:
        """Of the frame that is shown."""
        node, index = self.settings().GetNodeReference("frame"), self.index
        if node is None or index is None:
            self._nodes = None
        elif self._nodes is None or self._nodes.segmentation is not node:
            self._nodes = FrameNodes(node, self._open().open_frame(index)[0])
        return self._nodes

    def forget(self) -> None:
        """Read the study from its folder again when it is next needed."""
        self._study = self._nodes = None

    def open_result(self, folder: Path) -> Study:
        if self.job:
            raise InputError("A run is under way. Wait for it, or cancel it.")
        Study.read(folder)
        self.close()
        self.settings().SetParameter("study", str(folder.absolute()))
        return self._open()

    def close(self) -> None:
        """Save the frame that is shown, and take the study out of the scene."""
        self._leave()
        self.settings().SetParameter("study", "")
        self.forget()

    def show(self, index: int, keep_strokes: bool = True) -> FrameNodes:
        """In place of the frame that is shown, whose corrections are saved first."""
        study = self._open()
        self._leave(keep_strokes)
        # The place moves even if the frame cannot be opened, so that one bad frame does not bar the rest.
        self.settings().SetParameter("image", study.frames[index].image)
        frame, marking = study.open_frame(index)
        nodes = self._nodes = FrameNodes.create(self.scene, Path(study.frames[index].stem).name, frame, marking.mask)
        self.settings().SetNodeReferenceID("frame", nodes.segmentation.GetID())
        nodes.write_curves(measure_nerves(View(frame, study.um_per_pixel), marking.mask))
        return nodes

    def save(self, use: bool | None = None) -> None:
        """Measure the shown frame again, into the result. `use` makes it count in the means, or leaves it out."""
        study, index, nodes = self._shown()
        (frame, stored), mask = study.open_frame(index), nodes.mask()
        if checksum_of(stored.mask) != nodes.saved_checksum:
            raise InputError(
                f"{study.frames[index].image} has changed in {study.folder} since this scene showed it, and saving "
                "would undo that. Press Discard strokes to load it as it is there."
            )
        nodes.write_curves(
            study.update(index, frame, replace(stored, mask=mask, use=stored.use if use is None else use))
        )
        nodes.mark_saved(mask)

    def export(self, folder: Path) -> None:
        if self.nodes and self.nodes.is_edited:
            self.save()
        self._open().copy_to(folder)

    def add_to_training_set(self, folder: Path) -> Path:
        study, index, nodes = self._shown()
        nerves = measure_nerves(View(nodes.frame, study.um_per_pixel), nodes.mask())
        return add_frame(folder, nodes.frame, nerves, study.frames[index].identity.person, study.um_per_pixel)

    def _open(self) -> Study:
        if (study := self.study) is None:
            raise InputError("No result is open. Trace a folder of frames, or open a result.")
        return study

    def _shown(self) -> tuple[Study, int, FrameNodes]:
        study, index, nodes = self._open(), self.index, self.nodes
        if index is None or nodes is None:
            raise InputError("No frame is shown. Choose one in the table.")
        return study, index, nodes

    def _leave(self, keep_strokes: bool = True) -> None:
        node = self.settings().GetNodeReference("frame")
        try:
            nodes = self.nodes
        except InputError:
            # Its files are gone, so the nodes may be all that is left of it. They stay in the scene.
            nodes = node = None
        if nodes and keep_strokes and nodes.is_edited:
            self.save()
        self._nodes = None
        self.settings().SetNodeReferenceID("frame", None)
        if node:
            remove_frame_nodes(node)


def _written_at(folder: Path) -> int | None:
    return (folder / RECORD_NAME).stat().st_mtime_ns if (folder / RECORD_NAME).exists() else None
