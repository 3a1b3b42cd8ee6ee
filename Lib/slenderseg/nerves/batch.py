"""Many frames into one study. A bad frame stops no other, no correction is overwritten, and none is traced twice."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Protocol

import numpy as np

from slenderseg.errors import InputError
from slenderseg.nerves.frame_jobs import FrameJob, Traced
from slenderseg.nerves.identities import Identity
from slenderseg.nerves.listing import Listed
from slenderseg.nerves.quality import OVERLAPS, Places
from slenderseg.nerves.study import Study
from slenderseg.nerves.tables import FrameResult
from slenderseg.nerves.view import View
from slenderseg.progress import Progress
from slenderseg.ranks import ALONE, Rank

_FRAMES_AHEAD = 8
Outcome = Traced | InputError


class Segmenter(Protocol):
    sha256: str

    def __call__(self, view: View) -> np.ndarray: ...

    def threads(self) -> AbstractContextManager[Executor]: ...


def run_frames(
    study: Study,
    frames: list[Listed],
    identities: dict[str, Identity],
    segmenter: Segmenter,
    progress: Progress,
    rank: Rank = ALONE,
) -> bool:
    """Writes the frames' own files and adds each outcome to the study. False while other ranks have frames to go."""
    eyes: dict[Identity, list[Listed]] = defaultdict(list)
    for listed in frames:
        eyes[identities[listed.image]].append(listed)
    by_eye = [listed for group in eyes.values() for listed in group]
    outcomes = _traced(study, rank.share_of(by_eye), segmenter, progress)
    if rank.count > 1:
        deque(outcomes, maxlen=0)
        outcomes = _stored(study, by_eye, segmenter)
    results: dict[str, FrameResult] = {}
    places, eye = Places(), None
    for listed, outcome in outcomes:
        if identities[listed.image] != eye:
            places, eye = Places(), identities[listed.image]
        if isinstance(outcome, InputError):
            study.failures[listed.image] = str(outcome)
        else:
            results[listed.image] = _result(listed, identities[listed.image], outcome, places)
    study.frames += [results[listed.image] for listed in frames if listed.image in results]
    return len(results) + len(study.failures) == len(frames)


def _traced(
    study: Study, frames: Sequence[Listed], segmenter: Segmenter, progress: Progress
) -> Iterator[tuple[Listed, Outcome]]:
    """In order. Files are read and written here, since ITK's errors are caught for the whole process."""
    waiting: deque[tuple[Listed, Outcome | Future[Traced]]] = deque()

    def finished(left: int) -> Iterator[tuple[Listed, Outcome]]:
        while len(waiting) > left:
            listed, work = waiting.popleft()
            outcome = work.result() if isinstance(work, Future) else work
            if isinstance(outcome, Traced):
                outcome.write()
            yield listed, outcome

    with segmenter.threads() as pool:
        for started, listed in enumerate(frames):
            done = started - len(waiting)
            progress(f"Frame {done + 1} of {len(frames)}", done / len(frames))
            try:
                job = FrameJob(study.folder, listed, study.um_per_pixel, segmenter.sha256, is_own=True)
            except InputError as error:
                waiting.append((listed, error))
                continue
            # A mosaic needs all the memory, and can use all the cores.
            work = job.stored() or (job.trace(segmenter) if job.is_mosaic else pool.submit(job.trace, segmenter))
            waiting.append((listed, work))
            yield from finished(0 if job.is_mosaic else _FRAMES_AHEAD)
        yield from finished(0)


def _stored(study: Study, frames: list[Listed], segmenter: Segmenter) -> Iterator[tuple[Listed, Outcome]]:
    """What all ranks have written, up to the first frame that is still to come."""
    for listed in frames:
        try:
            if not (traced := FrameJob(study.folder, listed, study.um_per_pixel, segmenter.sha256, False).stored()):
                return
            yield listed, traced
        except InputError as error:
            yield listed, error


def _result(listed: Listed, identity: Identity, traced: Traced, places: Places) -> FrameResult:
    flags, marking = traced.faults, traced.marking
    if traced.is_mosaic:
        identity = replace(identity, region=identity.region or "mosaic")
    elif traced.place and (earlier := places.overlapped_by(listed.image, traced.place)):
        flags = (f"{OVERLAPS} {earlier}",)
    whose = listed.image, listed.stem, listed.path, marking.frame_checksum, identity
    return FrameResult(*whose, traced.measures, flags, marking.use, marking.is_corrected)
