"""What each module's logic does alike: its settings, its one job at a time, and its training command."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import slicer

from slenderseg.errors import InputError
from slenderseg.progress import Progress
from slenderseg.requirements import FOR_TRAINING, installed_version
from slenderseg.scene.installation import pinned_bundled_packages, start_installation
from slenderseg.scene.volumes import Node
from slenderseg.scene.worker import PACKAGE, Job, Worker, remove_abandoned_folders

_Result = TypeVar("_Result")


class WorkerLogic:
    def __init__(self, scene: Node, worker: Worker | None, module: str, task: str) -> None:
        self.scene, self.worker, self.module, self._task = scene, worker or Worker(), module, task
        self.job: Job | None = None
        remove_abandoned_folders()

    def settings(self) -> Node:
        """The panel's choices, which are saved with the scene."""
        node = self.scene.GetSingletonNode(self.module, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(self.module)
            node.SetName(self.module)
            self.scene.AddNode(node)
        return node

    def start_installing(self, packages: list[str]) -> Job:
        with self._new_job() as job:
            start_installation(job, packages)
        return job

    def is_running(self) -> bool:
        """Raises `JobError` if the job failed, and then leaves nothing of it behind."""
        try:
            return self.job is not None and self.job.is_running()
        except BaseException:
            self.cancel()
            raise

    def cancel(self) -> None:
        """End the worker and all that it started, and remove its temporary files."""
        job, self.job = self.job, None
        if job:
            job.close()

    def training_command(self, folder: Path, model: Path | None = None) -> str:
        """For a terminal: fine-tunes `model`, or the default, into a new folder beside the training set."""
        runs = (folder.with_name(f"{folder.name}-run{number}") for number in range(1, sys.maxsize))
        run = next(run for run in runs if not run.exists())
        train = [str(PACKAGE), "train", self._task, str(folder), "-o", str(run), "--steps", "1000"]
        commands = [[*self.worker.python, *train, "--start-from", str(model or "default")]]
        if not all(installed_version(name) for name in FOR_TRAINING):
            commands.insert(0, [*self.worker.python, "-m", "pip", "install", *FOR_TRAINING, *pinned_bundled_packages()])
        return "\n".join(map(subprocess.list2cmdline if sys.platform == "win32" else shlex.join, commands))

    def _wait_for(self, job: Job, progress: Progress, finish: Callable[[], _Result]) -> _Result:
        try:
            while self.is_running():
                progress(job.step, job.share)
                time.sleep(0.1)
            return finish()
        finally:
            self.cancel()

    @contextmanager
    def _new_job(self) -> Iterator[Job]:
        """It is cancelled if the block that starts it fails."""
        if self.job:
            raise InputError("A run is under way. Wait for it, or cancel it.")
        self.job = Job(self.worker)
        try:
            yield self.job
        except BaseException:
            self.cancel()
            raise
