"""What each module's logic does alike: its settings, its one job at a time, and its training command."""

import shlex
import subprocess
import sys
from pathlib import Path

import slicer

from slenderseg.errors import InputError
from slenderseg.requirements import FOR_TRAINING, installed_version
from slenderseg.scene.installation import pinned_bundled_packages, start_installation
from slenderseg.scene.volumes import Node
from slenderseg.scene.worker import PACKAGE, Job, Worker, remove_abandoned_folders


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
        job = self._new_job()
        try:
            start_installation(job, packages)
        except BaseException:
            self.cancel()
            raise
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

    def _new_job(self) -> Job:
        if self.job:
            raise InputError("A run is under way. Wait for it, or cancel it.")
        self.job = Job(self.worker)
        return self.job
