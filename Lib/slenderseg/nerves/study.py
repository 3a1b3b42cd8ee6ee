"""The result of many frames, as a folder that can be opened again and corrected."""

import json
import os
import shutil
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from slenderseg.errors import InputError
from slenderseg.io.folders import settle, text_writer, write_together
from slenderseg.io.frames import Frame, read_frame
from slenderseg.nerves import tables
from slenderseg.nerves.frame_files import Marking, frame_writers, read_marking
from slenderseg.nerves.identities import Identity
from slenderseg.nerves.listing import OUTPUT_SUFFIXES, SEGMENTATION
from slenderseg.nerves.morphometry import NerveMeasures, Nerves, measure_nerves
from slenderseg.nerves.quality import OVERLAPS, faults_of
from slenderseg.nerves.tables import FrameResult, Subject
from slenderseg.nerves.view import View
from slenderseg.version import VERSION

FORMAT_VERSION = 1
RECORD_NAME = "result.json"


@dataclass
class Study:
    folder: Path
    um_per_pixel: float
    frames: list[FrameResult] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """Why a frame has no result, by image."""
    warnings: list[str] = field(default_factory=list)
    run: dict[str, Any] = field(default_factory=dict)
    """The model's hash, the device and the timings."""

    @property
    def subjects(self) -> list[Subject]:
        return tables.subjects_of(self.frames)

    @classmethod
    def read(cls, folder: Path) -> "Study":
        settle(folder, RECORD_NAME)
        try:
            record = json.loads((folder / RECORD_NAME).read_bytes())
            if record["format_version"] > FORMAT_VERSION:
                raise InputError(f"{folder} was written by a newer SlenderSeg. Update SlenderSeg to open it.")
            frames = [_frame_result(entry, folder) for entry in record["frames"]]
            run = {key: record[key] for key in ("model_sha256", "device", "timings_s")}
            return cls(folder, record["um_per_pixel"], frames, record["failures"], record["warnings"], run)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder} holds no nerve result. Choose the folder with its {RECORD_NAME}.") from error

    def write(self, rank: int = 0) -> None:
        record = {
            "format_version": FORMAT_VERSION,
            "software_version": VERSION,
            "command": "nerves",
            **self.run,
            "um_per_pixel": self.um_per_pixel,
            "warnings": self.warnings,
            "failures": self.failures,
            "frames": [_entry(frame, self.folder) for frame in self.frames],
        }
        write_together(
            self.folder,
            {
                "measurements.csv": lambda path: tables.write_measurements(path, self.frames, self.um_per_pixel),
                "subjects.csv": lambda path: tables.write_subjects(path, self.frames),
                RECORD_NAME: text_writer(json.dumps(record, indent=1) + "\n"),
            },
            rank=rank,
        )

    def open_frame(self, index: int) -> tuple[Frame, Marking]:
        result = self.frames[index]
        if not result.source.is_file() or (frame := read_frame(result.source)).checksum != result.checksum:
            raise InputError(f"{result.source} has moved or changed. Put it back, or run the frames again.")
        path = self.folder / (result.stem + SEGMENTATION)
        settle(path.parent, path.name)
        return frame, read_marking(path, frame)

    def update(self, index: int, frame: Frame, marking: Marking) -> Nerves:
        """Measure a frame's segment as it is now, and rewrite its files and the tables."""
        before, nerves = self.frames[index], measure_nerves(View(frame, self.um_per_pixel), marking.mask)
        overlap = [flag for flag in before.flags if flag.startswith(OVERLAPS)]
        flags = (*faults_of(frame, nerves.measures, self.um_per_pixel), *overlap)
        write_together((base := self.folder / before.stem).parent, frame_writers(base, frame, marking, nerves))
        self.frames[index] = replace(
            before, measures=nerves.measures, flags=flags, use=marking.use, corrected=marking.is_corrected
        )
        self.write()
        return nerves

    def copy_to(self, folder: Path) -> None:
        if folder.resolve() != self.folder.resolve():
            for frame in self.frames:
                sources = [self.folder / (frame.stem + suffix) for suffix in OUTPUT_SUFFIXES]
                write_together(
                    (folder / frame.stem).parent, {one.name: partial(shutil.copyfile, one) for one in sources}
                )
        replace(self, folder=folder).write()


def check_is_no_other_result(folder: Path) -> None:
    if (folder / "cartilage.seg.nrrd").exists():
        raise InputError(f"{folder} holds a cartilage result, whose tables would be lost. Choose another folder.")


def _entry(frame: FrameResult, folder: Path) -> dict[str, Any]:
    is_beside = frame.source.anchor == folder.absolute().anchor
    relative = Path(os.path.relpath(frame.source, folder)).as_posix() if is_beside else None
    return asdict(frame) | {"source": str(frame.source), "relative_source": relative, "included": frame.included}


def _frame_result(entry: dict[str, Any], folder: Path) -> FrameResult:
    """Frames that were moved together with their result are still found."""
    if Path(entry["stem"]).anchor or ".." in Path(entry["stem"]).parts:
        raise ValueError("a frame's files lie outside the folder")
    beside = Path(os.path.abspath(folder / (entry["relative_source"] or entry["source"])))
    return FrameResult(
        entry["image"],
        entry["stem"],
        beside if beside.is_file() else Path(entry["source"]),
        entry["checksum"],
        Identity(**entry["identity"]),
        NerveMeasures(**entry["measures"]),
        tuple(entry["flags"]),
        entry["use"],
        entry["corrected"],
    )
