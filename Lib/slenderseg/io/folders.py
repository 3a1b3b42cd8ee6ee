"""Write the files of one output together."""

from collections.abc import Callable, Mapping
from pathlib import Path

from slenderseg.errors import InputError


def check_can_be_folder(folder: Path) -> None:
    if not next(place for place in (folder, *folder.absolute().parents) if place.exists()).is_dir():
        raise InputError(f"{folder} cannot be a folder, because a file is in the way. Choose another output folder.")


def partial_path(folder: Path, name: str) -> Path:
    return folder / f".partial.{name}"


def text_writer(text: str) -> Callable[[Path], object]:
    return lambda path: path.write_text(text, encoding="utf-8", errors="replace")


def write_together(folder: Path, writers: Mapping[str, Callable[[Path], object]]) -> None:
    """Nothing is replaced until every file is written."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        for name, write in writers.items():
            write(partial_path(folder, name))
        for name in writers:
            partial_path(folder, name).replace(folder / name)
    finally:
        for name in writers:
            partial_path(folder, name).unlink(missing_ok=True)
