"""Whose scan it is, as far as its headers say."""

from dataclasses import dataclass
from datetime import date, datetime

_YEARS_PER_UNIT = {"Y": 1.0, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}


@dataclass(frozen=True)
class Patient:
    identifier: str | None = None
    scan_date: str | None = None
    """Like 2024-03-09."""
    age_years: float | None = None
    """On the day of the scan."""


def patient_from(identifier: str, study_date: str, birth_date: str, age: str = "") -> Patient:
    """From the texts of DICOM elements, any of which may be empty."""
    scanned, born = _date(study_date), _date(birth_date)
    years = None
    if age[:-1].isdecimal() and age[-1] in _YEARS_PER_UNIT:
        years = int(age[:-1]) * _YEARS_PER_UNIT[age[-1]]
    elif scanned and born and 0 < (scanned - born).days < 110 * 365:
        years = (scanned - born).days / 365.25
    return Patient(identifier.strip() or None, scanned.isoformat() if scanned else None, years or None)


def _date(text: str) -> date | None:
    try:
        return datetime.strptime(text.strip(), "%Y%m%d").date()
    except ValueError:
        return None
