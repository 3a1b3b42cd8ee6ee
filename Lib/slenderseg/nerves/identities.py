"""Whose eye a frame shows: from a table, or else from its folders and name."""

import csv
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from slenderseg.errors import InputError
from slenderseg.nerves.listing import Listed

_EYE_IN_NAME = re.compile(r"(?<![A-Z])O[DS](?![A-Za-z])|(?<![A-Za-z])o[ds](?![A-Za-z])")
_EYES = {"od": "OD", "right": "OD", "r": "OD", "os": "OS", "left": "OS", "l": "OS"}
_COLUMNS = ("person", "visit", "eye", "region")


@dataclass(frozen=True)
class Identity:
    person: str = ""
    visit: str = ""
    eye: str = ""
    """OD for the right, OS for the left, or empty."""
    region: str = ""


def identities_of(frames: list[Listed], table: Path | None) -> tuple[dict[str, Identity], list[str]]:
    """By image, and warnings."""
    loose = {_before_eye(frame.path.stem) for frame in frames if not _folders(frame)}
    identities = {frame.image: _from_path(frame, len(loose - {""}) > 1) for frame in frames}
    warnings = [
        f"{frame.image} says both OD and OS, so its eye is not known." for frame in frames if len(_eyes(frame)) > 1
    ]
    if table is None:
        return identities, warnings
    listed: dict[str, dict[str, str]] = {}
    spellings: dict[tuple[str, str], str] = {}
    for line, name, cells in _rows(table, warnings):
        for column, text in cells.items():
            first = spellings.setdefault((column, text.casefold()), text)
            if column != "person":
                cells[column] = first
            elif first != text:  # Codes for people may differ in nothing but case.
                warnings.append(f"The frames table has both {first} and {text}, who count as two people.")
        matches = _matches(name, frames)
        if len(matches) > 1:
            raise InputError(f"Line {line} of {table}: {len(matches)} frames are named {name}. Give its folders too.")
        if not matches:
            warnings.append(f"Line {line} of the frames table names {name}, which is not among the frames.")
        elif listed.setdefault(matches[0], cells) != cells:
            raise InputError(f"Line {line} of {table} lists {name} again, with other values. Keep one line.")
    if not listed:
        raise InputError(f"{table} names none of these frames. Its image column needs names like {frames[0].image}.")
    if unlisted := [image for image in identities if image not in listed]:
        warnings.append(f"{len(unlisted)} frames, such as {unlisted[0]}, are not in the frames table.")
    identities = {image: replace(identity, **listed.get(image, {})) for image, identity in identities.items()}
    return identities, list(dict.fromkeys(warnings))


def _folders(frame: Listed) -> list[str]:
    """Those below the input that are not named for an eye alone."""
    return [part for part in PurePosixPath(frame.image).parts[:-1] if part.lower() not in ("od", "os", "right", "left")]


def _eyes(frame: Listed) -> set[str]:
    parts = [*(PurePosixPath(frame.image).parts[:-1] or [frame.path.parent.name]), frame.path.stem]
    words = [word for part in parts for word in (*_EYE_IN_NAME.findall(part), part * (len(part) > 1))]
    return {_EYES[word.lower()] for word in words if word.lower() in _EYES}


def _before_eye(name: str) -> str:
    first, *rest = _EYE_IN_NAME.split(name)
    return first.strip(" _-.") * bool(rest)


def _from_path(frame: Listed, names_tell_people_apart: bool) -> Identity:
    folders, eyes = _folders(frame), _eyes(frame)
    if not folders:
        parents = (parent.name for parent in frame.path.parents if parent.name.lower() not in _EYES)
        folders = [(names_tell_people_apart and _before_eye(frame.path.stem)) or next(parents)]
    person = _before_eye(folders[0]) or folders[0]
    return Identity(person, "/".join(folders[1:]), eyes.pop() if len(eyes) == 1 else "")


def _matches(name: str, frames: list[Listed]) -> list[str]:
    """The frames whose path is this, or else ends with it; with or without its suffix."""
    wanted = PurePosixPath(name.replace("\\", "/").casefold()).as_posix()
    exact = [frame.image for frame in frames if wanted in (frame.image.casefold(), frame.stem.casefold())]
    ends = ((frame.image, (frame.path, frame.path.with_suffix(""))) for frame in frames)
    tail = "/" + wanted.lstrip("/")
    return exact or [image for image, paths in ends if any(f"/{p.as_posix()}".casefold().endswith(tail) for p in paths)]


def _rows(table: Path, warnings: list[str]) -> list[tuple[int, str, dict[str, str]]]:
    """For each line below the header: its number, its image, and the cells that are filled in."""
    try:
        lines = table.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise InputError(f"{table} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except OSError as error:
        raise InputError(f"{table} cannot be read ({error.strerror}). Check the path.") from error
    for separator in ",;\t":
        try:
            rows = [list(map(str.strip, row)) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
        except csv.Error as error:
            raise InputError(f"{table} is not a table ({error}). Check its quotes, or save it as CSV UTF-8.") from error
        for top, header in enumerate([cell.lower() for cell in row] for row in rows):
            if "image" in header and set(header) & set(_COLUMNS):
                if repeated := [name for name in ("image", *_COLUMNS) if header.count(name) > 1]:
                    raise InputError(f"{table} has two columns named {repeated[0]}. Keep one.")
                if long := [line for line, row in enumerate(rows, 1) if line > top and any(row[len(header) :])]:
                    warnings.append(
                        f"Line {long[0]} of the frames table has more cells than the header, and the last are left "
                        f"out. Put quotes around a value that holds {separator!r}."
                    )
                named = (
                    (line, dict(zip(header, row, strict=False))) for line, row in enumerate(rows, 1) if line > top + 1
                )
                return [(line, row["image"], _cells(row, line, table)) for line, row in named if row.get("image")]
    raise InputError(f"{table} has no header with image and one of {', '.join(_COLUMNS)}. Add it.")


def _cells(row: dict[str, str], line: int, table: Path) -> dict[str, str]:
    # A space that looks the same must not make one person into two.
    cells = {column: " ".join(row[column].split()) for column in _COLUMNS if row.get(column)}
    if "eye" in cells and cells["eye"].lower() not in _EYES:
        raise InputError(f"Line {line} of {table} gives the eye as {cells['eye']!r}. Give OD (right) or OS (left).")
    return cells | ({"eye": _EYES[cells["eye"].lower()]} if "eye" in cells else {})
