"""Many frames into one study. One bad frame does not stop the rest, and no correction is overwritten."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy import ndimage

from slenderseg.errors import InputError
from slenderseg.io.frames import Frame, read_frame
from slenderseg.nerves.frame_files import Marking, checksum_of, read_marking, write_frame_files
from slenderseg.nerves.identities import Identity
from slenderseg.nerves.listing import SEGMENTATION, Listed
from slenderseg.nerves.morphometry import Nerves, measure_nerves
from slenderseg.nerves.quality import OVERLAPS, Places, faults_of
from slenderseg.nerves.scale import check_size, is_mosaic
from slenderseg.nerves.study import Study
from slenderseg.nerves.tables import FrameResult
from slenderseg.progress import Progress

Segmenter = Callable[[Frame], np.ndarray]


def run_frames(
    study: Study, frames: list[Listed], identities: dict[str, Identity], segment: Segmenter, progress: Progress
) -> None:
    """Adds each frame's result or failure to the study, and writes the frame's own files."""
    eyes: dict[Identity, list[Listed]] = defaultdict(list)
    for listed in frames:
        eyes[identities[listed.image]].append(listed)
    results: dict[str, FrameResult] = {}
    for identity, group in eyes.items():
        places = Places()
        for listed in group:
            done = len(results) + len(study.failures)
            progress(f"Frame {done + 1} of {len(frames)}", done / len(frames))
            try:
                results[listed.image] = _run_frame(study, listed, identity, places, segment)
            except InputError as error:
                study.failures[listed.image] = str(error)
    study.frames += [results[listed.image] for listed in frames if listed.image in results]


def _run_frame(study: Study, listed: Listed, identity: Identity, places: Places, segment: Segmenter) -> FrameResult:
    frame, scale, stored = read_frame(listed.path), study.um_per_pixel, study.folder / (listed.stem + SEGMENTATION)
    check_size(listed.path, frame.pixels.shape, scale)
    marking = read_marking(stored, frame) if stored.exists() else None
    if marking and marking.frame_checksum != frame.checksum:
        if marking.is_corrected:
            raise InputError(f"{stored} holds corrections of another picture. Choose another folder, or move it.")
        marking = None
    if marking and marking.is_corrected:
        nerves = measure_nerves(frame, marking.mask, scale)
    else:
        nerves = measure_nerves(frame, mask := segment(frame), scale)
        mask = _without_strays(mask, nerves)
        marking = Marking(mask, frame.checksum, checksum_of(mask), marking.use if marking else None)
    # Compressing the pictures needs no Python, so it runs beside the checks.
    with ThreadPoolExecutor(1) as beside:
        written = beside.submit(write_frame_files, study.folder / listed.stem, frame, marking, nerves)
        flags = faults_of(frame, nerves.measures, scale)
        if is_mosaic(frame.pixels.shape, scale):
            identity = replace(identity, region=identity.region or "mosaic")
        elif not flags and marking.use is not False and (earlier := places.overlapped_by(listed.image, frame, scale)):
            flags = (f"{OVERLAPS} {earlier}",)
        written.result()
    whose = listed.image, listed.stem, listed.path, frame.checksum, identity
    return FrameResult(*whose, nerves.measures, flags, marking.use, marking.is_corrected)


def _without_strays(mask: np.ndarray, nerves: Nerves) -> np.ndarray:
    """Only the parts that a fibre runs through, so that the segment shows what was counted."""
    parts, count = ndimage.label(mask, np.ones((3, 3)))
    is_used = np.zeros(count + 1, bool)
    for fibre in nerves.fibres:
        is_used[parts[tuple(np.clip(fibre.round(), 0, np.subtract(mask.shape, 1)).astype(int).T)]] = True
    return np.asarray(mask & is_used[parts])
