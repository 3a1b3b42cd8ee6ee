"""Many CTs into one folder: a subfolder each, one table, and a list of those that have no result."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from slenderseg.cartilage.dicom_seg import DICOM_SEG_NAME
from slenderseg.cartilage.result_files import (
    COLUMNS,
    RECORD_NAME,
    RESULT_NAMES,
    row_of,
    segmentation_sha256,
    stamp_of,
)
from slenderseg.io.folders import text_writer, write_whole
from slenderseg.io.tables import write_table
from slenderseg.io.volumes import case_name
from slenderseg.version import VERSION

TABLE_NAME, FAILURES_NAME = "cohort.csv", "failures.csv"
NOT_DONE = "Not done yet. Run the same command again."
_NOTES = ".failures"


@dataclass(frozen=True)
class ScanOutcome:
    ct: Path
    folder: Path
    failure: str | None = None
    found: int = 0
    """How many cartilages."""
    warnings: tuple[str, ...] = ()

    @property
    def is_pending(self) -> bool:
        return self.failure == NOT_DONE


class Cohort:
    """Its state is what the folder holds, so that a later run or another rank can go on from it."""

    def __init__(self, scans: Sequence[Path], folder: Path, series: str | None, dicom_seg: bool) -> None:
        self.folder, self.series, self.model_sha256 = folder, series, ""
        self.needed = (*RESULT_NAMES, DICOM_SEG_NAME) if dicom_seg else RESULT_NAMES
        self.members = list(zip(scans, subfolders(scans, folder), strict=True))

    def finished(self, ct: Path, folder: Path) -> ScanOutcome | None:
        """Only a whole result of these very files: by this model and version, or measured after corrections."""
        try:
            record = json.loads((folder / RECORD_NAME).read_bytes())
            scan, cartilages = record["scan"], record["cartilages"].values()
            is_same = (scan["stamp"], scan["series"], record["software_version"]) == (
                stamp_of(ct),
                self.series,
                VERSION,
            )
            made = record["segmentation_sha256"] if record["model_sha256"] == self.model_sha256 else None
            is_current = segmentation_sha256(folder) in (made, record["corrections_sha256"])
            if is_same and is_current and all((folder / name).exists() for name in self.needed):
                found = sum(one["volume_ml"] is not None for one in cartilages)
                return ScanOutcome(ct, folder, None, found, tuple(record["warnings"]))
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return None

    def note_failure(self, folder: Path, reason: str | None) -> None:
        if reason:
            write_whole(self._note(folder), text_writer(reason))
        else:
            self._note(folder).unlink(missing_ok=True)

    def write_tables(self) -> list[ScanOutcome]:
        """Again if another rank finished a scan meanwhile, so that the last to write leaves them complete."""
        written, outcomes = None, self._outcomes()
        while outcomes != written:
            failures = [(one.folder.name, str(one.ct), one.failure) for one in outcomes if one.failure]
            self._write(TABLE_NAME, ("scan", *COLUMNS), _rows(outcomes))
            self._write(FAILURES_NAME, ("scan", "path", "reason"), failures)
            written, outcomes = outcomes, self._outcomes()
        return outcomes

    def _outcomes(self) -> list[ScanOutcome]:
        return [self._failed(*one) or self.finished(*one) or ScanOutcome(*one, NOT_DONE) for one in self.members]

    def _failed(self, ct: Path, folder: Path) -> ScanOutcome | None:
        try:
            return ScanOutcome(ct, folder, self._note(folder).read_text(encoding="utf-8"))
        except FileNotFoundError:
            return None

    def _note(self, folder: Path) -> Path:
        return self.folder / _NOTES / folder.name

    def _write(self, name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        def write(path: Path) -> None:
            with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
                write_table(file, columns, rows)

        write_whole(self.folder / name, write)


def subfolders(scans: Sequence[Path], output: Path) -> list[Path]:
    """Named after each CT. Where names clash they take in their parent folders, so that no patient is mistaken."""
    for depth in range(max(len(scan.absolute().parts) for scan in scans) - 1):
        names = ["_".join([*scan.absolute().parent.parts[:0:-1][:depth][::-1], case_name(scan)]) for scan in scans]
        if len({name.casefold() for name in names}) == len(names):
            return [output / name for name in names]
    return [output / f"{case_name(scan)}_{place}" for place, scan in enumerate(scans, start=1)]


def _rows(outcomes: list[ScanOutcome]) -> Iterator[Sequence[object]]:
    for folder in (one.folder for one in outcomes if not one.failure):
        cartilages = json.loads((folder / RECORD_NAME).read_bytes())["cartilages"]
        yield from ((folder.name, *row_of(name, entry)) for name, entry in cartilages.items())
