"""Find labelled frames: Qilu, CORN-1, or the module's own training set."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slenderseg.errors import InputError
from slenderseg.io.frames import Frame, read_grey
from slenderseg.nerves.listing import pictures_in

_OWN_LABEL = ".label.png"
_HELD_OUT_WORDS = ("test", "val")


@dataclass(frozen=True)
class FrameCase:
    image: Path
    label: Path
    person: str
    """In CORN-1, which names nobody, the split."""

    @property
    def is_set_aside(self) -> bool:
        return self.person.lower().startswith(_HELD_OUT_WORDS)


def find_frame_cases(data: Path) -> list[FrameCase]:
    if not data.is_dir():
        raise InputError(f"{data} is not a folder. Check the path.")
    own = sorted(data.rglob(f"[!.]*{_OWN_LABEL}"))
    cases = [FrameCase(Path(str(path).removesuffix(_OWN_LABEL) + ".png"), path, path.parent.name) for path in own]
    for folder in sorted(path for path in (data, *data.rglob("*")) if path.is_dir()):
        split, _, kind = folder.name.rpartition("_")
        if folder.name == "images":
            cases += _paired(folder, folder.with_name("annotations"), None)
        elif kind == "orig":
            cases += _paired(folder, folder.parents[1] / "labels" / f"{split}_label", split)
        elif kind == "images":
            cases += _paired(folder, folder.with_name(f"{split}_mask"), split)
    if not cases:
        raise InputError(
            f"{data} holds no labelled frames. Give Qilu's or CORN-1's folder, or a training set from the module."
        )
    return cases


def read_label(path: Path, frame: Frame) -> np.ndarray:
    """The nerves are whichever of dark and bright there is less of."""
    grey = read_grey(path)
    if grey.shape not in (frame.file_shape, frame.pixels.shape):
        raise InputError(f"{path} is not the size of its frame. Check that they belong together.")
    grey = grey[: len(frame.pixels)]
    bright = grey > grey.max() / 2
    return np.asarray(~bright if bright.mean() > 0.5 else bright)


def _paired(images: Path, labels: Path, person: str | None) -> list[FrameCase]:
    if not labels.is_dir():
        return []
    known = {path.stem: path for path in pictures_in(labels)}
    if missing := [path for path in pictures_in(images) if path.stem not in known]:
        raise InputError(f"{missing[0]} has no label of the same name in {labels}. Add it, or take the frame out.")
    return [FrameCase(path, known[path.stem], person or path.name[:3]) for path in pictures_in(images)]
