"""A study's rows, and its two tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from statistics import fmean, stdev

from slenderseg.io.tables import write_table
from slenderseg.nerves.identities import Identity
from slenderseg.nerves.morphometry import NerveMeasures

DECIMALS = {"cnfl": 3, "cnfd": 2, "cnbd": 2, "ctbd": 2, "cnfa": 5, "cnfw": 5, "cnfrd": 4, "tortuosity": 3}
_MORE = {"width_um": 2, "area_mm2": 5, "main_fibres": 0, "branch_points": 0}
_WHO = ("person", "visit", "eye", "region")
BOTH_EYES = "both"


@dataclass(frozen=True)
class FrameResult:
    image: str
    stem: str
    """Its files in the result's folder start with this."""
    source: Path
    checksum: str
    identity: Identity
    measures: NerveMeasures
    flags: tuple[str, ...]
    use: bool | None = None
    """A person's choice, which overrides the flags."""
    corrected: bool = False

    @property
    def included(self) -> bool:
        return not self.flags if self.use is None else self.use


@dataclass(frozen=True)
class Subject:
    """One eye, or with the eye `both` one person, at one visit and region."""

    identity: Identity
    n: int
    left_out: int
    means: dict[str, float | None]
    deviations: dict[str, float | None]


def subjects_of(frames: Iterable[FrameResult]) -> list[Subject]:
    """A person's mean is that of the eyes' means, and the deviation is over all their frames."""
    people: dict[Identity, dict[str, list[FrameResult]]] = defaultdict(lambda: defaultdict(list))
    for frame in frames:
        people[replace(frame.identity, eye=BOTH_EYES)][frame.identity.eye].append(frame)
    subjects = []
    for person, eyes in people.items():
        subjects += [_subject(replace(person, eye=eye), [eyes[eye]]) for eye in sorted(eyes) if eye]
        subjects.append(_subject(person, list(eyes.values())))
    return subjects


def _subject(identity: Identity, eyes: list[list[FrameResult]]) -> Subject:
    means, deviations = {}, {}
    for name in DECIMALS:
        by_eye = [values for frames in eyes if (values := list(_values(frames, name)))]
        every = [value for values in by_eye for value in values]
        means[name] = fmean(map(fmean, by_eye)) if by_eye else None
        deviations[name] = stdev(every) if len(every) > 1 else None
    counted = [frame.included for frames in eyes for frame in frames]
    return Subject(identity, sum(counted), counted.count(False), means, deviations)


def _values(frames: list[FrameResult], name: str) -> Iterator[float]:
    for frame in frames:
        # A frame without nerves has a density of 0, but no width or shape to average.
        has_meaning = frame.measures.cnfl or name not in ("cnfw", "cnfrd", "tortuosity")
        if frame.included and has_meaning and (value := getattr(frame.measures, name)) is not None:
            yield value


def write_measurements(path: Path, frames: Iterable[FrameResult], um_per_pixel: float) -> None:
    decimals = DECIMALS | _MORE
    rows = [
        (
            frame.image,
            *(_rounded(getattr(frame.measures, name), places) for name, places in decimals.items()),
            round(um_per_pixel, 5),
            *astuple(frame.identity),
            "; ".join(frame.flags),
            *("yes" if answer else "no" for answer in (frame.included, frame.corrected)),
        )
        for frame in frames
    ]
    _write(path, ("image", *decimals, "um_per_pixel", *_WHO, "flags", "included", "corrected"), rows)


def write_subjects(path: Path, frames: Iterable[FrameResult]) -> None:
    columns = [f"{name}_{kind}" for name in DECIMALS for kind in ("mean", "sd")]
    rows = [
        (
            *astuple(one.identity),
            one.n,
            one.left_out,
            *(_rounded(of[name], places) for name, places in DECIMALS.items() for of in (one.means, one.deviations)),
        )
        for one in subjects_of(frames)
    ]
    _write(path, (*_WHO, "n", "left_out", *columns), rows)


def _write(path: Path, columns: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        write_table(file, columns, rows)


def _rounded(value: float | None, places: int) -> float | None:
    return None if value is None else round(value, places)
