"""Write an output so that a kill or a full disk loses nothing, and leaves nothing half done that looks whole."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from slenderseg.errors import InputError

Writer = Callable[[Path], object]


def check_can_be_folder(folder: Path) -> None:
    if not next(place for place in (folder, *folder.absolute().parents) if place.exists()).is_dir():
        raise InputError(f"{folder} cannot be a folder, because a file is in the way. Choose another output folder.")


def text_writer(text: str) -> Writer:
    return lambda path: path.write_text(text, encoding="utf-8", errors="replace")


def bytes_writer(content: bytes) -> Writer:
    return lambda path: path.write_bytes(content)


def write_whole(path: Path, write: Writer) -> None:
    """One file, which other processes may be writing too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        write(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_together(folder: Path, writers: Mapping[str, Writer], outdated: Iterable[str] = (), rank: int = 0) -> None:
    """The last file is the record: it leaves first and comes last, so it stands only beside a whole set.

    Old and new files never stand together. `outdated` names old files that have no successor.
    """
    record = list(writers)[-1]
    settle(folder, record, rank)
    staging = _staging(folder, record, rank)
    try:
        for part in ("new", "earlier"):
            (staging / part).mkdir(parents=True)
        for name, write in writers.items():
            write(staging / "new" / name)
        for name in dict.fromkeys([record, *writers, *outdated]):
            if (folder / name).is_dir():
                raise IsADirectoryError(f"{folder / name} is a folder, where a file must go")
            with suppress(FileNotFoundError):
                (folder / name).replace(staging / "earlier" / name)
        (staging / "new").replace(staging / "ready")
    finally:
        settle(folder, record, rank)


def settle(folder: Path, record: str, rank: int = 0) -> None:
    """After a kill: finish the change if all of it was ready, and otherwise undo it."""
    staging = _staging(folder, record, rank)
    if not os.path.isdir(staging):
        return
    source = staging / ("ready" if (staging / "ready").exists() else "earlier")
    for path in sorted(source.glob("*"), key=lambda path: path.name == record):
        path.replace(folder / path.name)
    # While `ready` is there, what is left of `earlier` cannot be taken for a set to restore.
    shutil.rmtree(staging / "earlier", ignore_errors=True)
    shutil.rmtree(staging)


def _staging(folder: Path, record: str, rank: int) -> Path:
    return folder / f".writing{rank or ''}.{record}"
