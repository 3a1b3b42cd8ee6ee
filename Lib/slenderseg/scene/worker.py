"""Run commands in a child process, so that Slicer stays responsive and never imports torch."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from slenderseg.progress import PROGRESS_PREFIX

PACKAGE = Path(__file__).resolve().parents[1]
_FOLDER_PREFIX = "slenderseg-job-"
_ABANDONED_AFTER_S = 600


class JobError(RuntimeError):
    """A job ended without a result. The message is for the user."""


class Worker:
    """Starts processes of Slicer's own Python."""

    def __init__(self, python: Sequence[str] | None = None) -> None:
        self.python = list(python or [shutil.which("PythonSlicer") or sys.executable])

    def start(self, arguments: Sequence[str], log: Path) -> subprocess.Popen[bytes]:
        path = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
        with log.open("ab") as output:
            return subprocess.Popen(
                [*self.python, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )


class Job:
    """Commands that run one after another, with a private folder that `close` removes."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._temporary = worker, tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX)
        self._process: subprocess.Popen[bytes] | None = None
        self._waiting: list[Sequence[str]] = []
        self._bytes_read = 0
        self.folder = Path(self._temporary.name)
        self.step, self.share = "Starting", 0.0
        self.log: list[str] = []

    def start(self, *commands: Sequence[str]) -> None:
        first, *self._waiting = commands
        try:
            self._process = self._worker.start(first, self.folder / "log")
        except OSError as error:
            raise JobError(f"The worker could not be started: {error}") from error

    def is_running(self) -> bool:
        """Takes in new output. Raises `JobError` if a command failed."""
        if self._process is None:
            return False
        status = self._process.poll()
        self._read_log(to_the_end=status is not None)
        os.utime(self.folder)
        if status is None:
            return True
        self._end_tree()
        if status:
            raise JobError(self._failure(status))
        if self._waiting:
            self.start(*self._waiting)
        return self._process is not None

    def close(self) -> None:
        self._end_tree()
        self._temporary.cleanup()

    def _end_tree(self) -> None:
        """PythonSlicer is a launcher: ending it alone would leave the real Python running."""
        process, self._process = self._process, None
        if process is None:
            return
        if sys.platform == "win32":
            if process.poll() is None:
                kill = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
                subprocess.run(kill, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def _read_log(self, to_the_end: bool) -> None:
        new = (self.folder / "log").read_bytes()[self._bytes_read :]
        new = new if to_the_end else new[: new.rfind(b"\n") + 1]
        self._bytes_read += len(new)
        for line in new.decode(errors="replace").splitlines():
            if line.startswith(PROGRESS_PREFIX):
                share, _, self.step = line.removeprefix(PROGRESS_PREFIX).partition(" ")
                self.share, line = float(share), self.step
            self.log.append(line)

    def _failure(self, status: int) -> str:
        if refusals := [line for line in self.log if line.startswith("slenderseg: ")]:
            return refusals[-1].removeprefix("slenderseg: ")
        last_words = "\n".join([line for line in self.log if line.strip()][-4:]) or "It printed nothing."
        return f"The worker stopped with code {status}. The log has the details, which end:\n{last_words}"


def remove_abandoned_folders() -> None:
    """A Slicer that crashed in mid-run left a CT behind. A live job touches its folder several times a second."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_FOLDER_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(folder)
