"""One frame of a batch: traced and measured, or taken as an earlier run left it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from slenderseg.errors import InputError
from slenderseg.io.folders import Writer, settle, write_together
from slenderseg.io.frames import read_frame
from slenderseg.nerves.frame_files import Marking, checksum_of, frame_writers, read_marking
from slenderseg.nerves.listing import OUTPUT_SUFFIXES, SEGMENTATION, Listed
from slenderseg.nerves.morphometry import NerveMeasures, Nerves, measure_nerves
from slenderseg.nerves.quality import Place, faults_of, place_of
from slenderseg.nerves.scale import check_size, is_mosaic
from slenderseg.nerves.view import View
from slenderseg.version import VERSION


@dataclass(frozen=True)
class Traced:
    marking: Marking
    measures: NerveMeasures
    faults: tuple[str, ...]
    is_mosaic: bool
    place: Place | None
    """None if it is not to be compared with the eye's other frames."""
    folder: Path
    writers: dict[str, Writer]

    def write(self) -> None:
        if self.writers:
            write_together(self.folder, self.writers)


class FrameJob:
    def __init__(self, folder: Path, listed: Listed, um_per_pixel: float, model_sha256: str, is_own: bool) -> None:
        """Another rank may be writing a frame that is not this one's own."""
        self.frame, self.base, self.um_per_pixel = read_frame(listed.path), folder / listed.stem, um_per_pixel
        check_size(listed.path, self.frame.pixels.shape, um_per_pixel)
        self.is_mosaic = is_mosaic(self.frame.pixels.shape, um_per_pixel)
        self._inputs = f"{VERSION} {model_sha256} {um_per_pixel} {self.frame.checksum} {self.frame.file_shape}"
        path = folder / (listed.stem + SEGMENTATION)
        if is_own:
            settle(path.parent, path.name)
        self.marking = read_marking(path, self.frame) if path.exists() else None
        if self.marking and self.marking.frame_checksum != self.frame.checksum:
            if self.marking.is_corrected:
                raise InputError(f"{path} holds corrections of another picture. Choose another folder, or move it.")
            self.marking = None

    def stored(self) -> Traced | None:
        if not self.marking or not all(Path(f"{self.base}{suffix}").exists() for suffix in OUTPUT_SUFFIXES):
            return None
        stamp, _, measured = self.marking.measured.partition(" ")
        if stamp != self._stamp(self.marking):
            return None
        measures, faults = json.loads(measured)
        view = None if self.is_mosaic else View(self.frame, self.um_per_pixel)
        return self._traced(view, self.marking, NerveMeasures(*measures), tuple(faults), {})

    def trace(self, segment: Callable[[View], np.ndarray]) -> Traced:
        view, marking = View(self.frame, self.um_per_pixel), self.marking
        if marking and marking.is_corrected:
            nerves = measure_nerves(view, marking.mask)
        else:
            nerves = measure_nerves(view, mask := segment(view))
            mask = _without_strays(mask, nerves)
            marking = Marking(mask, self.frame.checksum, checksum_of(mask), marking.use if marking else None)
        faults = faults_of(self.frame, nerves.measures, self.um_per_pixel)
        marking = replace(marking, measured=f"{self._stamp(marking)} {json.dumps([astuple(nerves.measures), faults])}")
        return self._traced(
            view, marking, nerves.measures, faults, frame_writers(self.base, self.frame, marking, nerves)
        )

    def _stamp(self, marking: Marking) -> str:
        return hashlib.sha256(f"{self._inputs} {checksum_of(marking.mask)}".encode()).hexdigest()[:16]

    def _traced(
        self,
        view: View | None,
        marking: Marking,
        measures: NerveMeasures,
        faults: tuple[str, ...],
        writers: dict[str, Writer],
    ) -> Traced:
        counts = not self.is_mosaic and not faults and marking.use is not False
        place = place_of(view) if view and counts else None
        return Traced(marking, measures, faults, self.is_mosaic, place, self.base.parent, writers)


def _without_strays(mask: np.ndarray, nerves: Nerves) -> np.ndarray:
    """Only the parts that a fibre runs through, so that the segment shows what was counted."""
    parts, count = ndimage.label(mask, np.ones((3, 3)))
    is_used = np.zeros(count + 1, bool)
    if nerves.fibres:
        points = np.clip(np.concatenate(nerves.fibres).round(), 0, np.subtract(mask.shape, 1))
        is_used[parts[tuple(points.astype(int).T)]] = True
    return np.asarray(mask & is_used[parts])
