"""Find the frames of a study, and name their outputs so that none collide."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath

from slenderseg.errors import InputError
from slenderseg.io.frames import FRAME_SUFFIXES

OUTPUT_SUFFIXES = CENTERLINE, OVERLAY, SEGMENTATION = ".centerline.png", ".overlay.png", ".seg.nrrd"


@dataclass(frozen=True)
class Listed:
    path: Path
    image: str
    """Its path below the folder that holds all inputs."""
    stem: str
    """The same without its suffix, where that is enough to tell it apart. Its outputs start with this."""


def list_frames(inputs: Sequence[Path]) -> list[Listed]:
    inputs = [Path(os.path.abspath(path)) for path in inputs]
    if missing := [path for path in inputs if not path.exists()]:
        raise InputError(f"{missing[0]} is not there. Check the path.")
    paths = {frame for path in inputs for frame in (pictures_in(path) if path.is_dir() else [path])}
    if not paths:
        raise InputError(f"{', '.join(map(str, inputs))} holds no PNG, JPEG, TIFF or BMP frame. Choose another folder.")
    folders = [(path if path.is_dir() else path.parent).parts for path in inputs]
    depth = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False))))
    images = {path: PurePosixPath(*(part.rstrip(":\\") for part in path.parts[depth:])) for path in paths}
    stems = Counter(str(image.with_suffix("")).casefold() for image in images.values())
    return [
        Listed(path, str(image), str(stem if stems[str(stem := image.with_suffix("")).casefold()] == 1 else image))
        for path, image in sorted(images.items(), key=lambda item: in_counting_order(str(item[1])))
    ]


def pictures_in(folder: Path) -> list[Path]:
    """Without hidden files, and without pictures that we wrote."""
    return sorted(
        path
        for path in folder.rglob("[!.]*")
        if path.suffix.lower() in FRAME_SUFFIXES and not path.name.endswith(OUTPUT_SUFFIXES) and path.is_file()
    )


def in_counting_order(name: str) -> tuple[str, str]:
    """Frame 2 comes before frame 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name.casefold()), name
