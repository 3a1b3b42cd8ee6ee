"""Find the CT series among the files of a folder."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from slenderseg.errors import InputError
from slenderseg.io.dicom_headers import Slice, slices_in

_FEWEST_SLICES = 4
# The maps of spectral CT. US, for unspecified, is not among them: many programs write it beside true HU.
_OTHER_UNITS = re.compile(r"[MU]G/?(ML|CM|CC)|Z.?EFF|EFF.*Z|^EDW?$|^PCT$|%", re.IGNORECASE)


def find_series(folder: Path, wanted: str | None = None) -> list[Slice]:
    """The slices of the folder's one CT series, or of the wanted one, in the order of their files. One file will do."""
    series: dict[str, list[Slice]] = defaultdict(list)
    others: set[str | None] = set()
    for path in sorted(folder.rglob("*")) if folder.is_dir() else [folder]:
        slices, other = slices_in(path) if path.is_file() else ([], None)
        others.add(other)
        for one in slices:
            if _OTHER_UNITS.search(one.unit):
                others.add(f"maps in {one.unit} rather than Hounsfield units")
            else:
                series[one.file.series].append(one)
    found = {uid: alike for uid, slices in series.items() if len(alike := _most_alike(slices)) >= _FEWEST_SLICES}
    if not found and folder.is_file() and (series or others == {None}):
        raise InputError(f"{folder} is a single DICOM file. Give the folder that holds all slices of the series.")
    if not found:
        kinds = sorted(filter(None, others)) + [f"series of fewer than {_FEWEST_SLICES} slices"] * bool(series)
        instead = f", only {' and '.join(kinds)}" if kinds else ""
        raise InputError(
            f"{folder} holds no DICOM CT series{instead}. Give the unzipped folder of a chest CT, or a volume file."
        )
    if wanted not in found and (wanted or len(found) > 1):
        listing = "; ".join(f"{uid} ({len(s)} slices, {s[0].file.description!r})" for uid, s in found.items())
        cause = f"has no CT series {wanted}" if wanted else f"holds {len(found)} CT series"
        raise InputError(f"{folder} {cause}. Choose one with --series: {listing}")
    return found[wanted or next(iter(found))]


def _most_alike(slices: list[Slice]) -> list[Slice]:
    """A series can hold a planning picture in another plane or size beside its slices."""
    kinds = [(one.file.shape[1:], *one.axes.round(2).flat) for one in slices]
    usual = slices[kinds.index(Counter(kinds).most_common(1)[0][0])]
    return [
        one
        for one in slices
        if one.file.shape[1:] == usual.file.shape[1:] and np.abs(one.axes - usual.axes).max() < 2e-3
    ]
