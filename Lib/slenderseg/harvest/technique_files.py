"""Read a technique file, and refuse one whose meaning is not certain."""

import json
import re
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

from slenderseg.errors import InputError
from slenderseg.harvest.technique import FIRST_FREE, OFFCUTS, EarRules, Figure, Graft, NoseRules, Strip, Technique

SHIPPED = {name: Path(__file__).parent / "techniques" / f"{name}.json" for name in ("nagata", "brent", "firmin")}
SHIPPED["rhinoplasty"] = SHIPPED["nagata"].with_name("rhinoplasty.json")
_FORMAT_VERSION = 1
_HEADINGS = ("format_version", "name", "builds", "sourced", "unconfirmed", "notes")


def read_technique(name_or_path: str | PathLike[str]) -> Technique:
    path = SHIPPED.get(str(name_or_path).lower(), Path(name_or_path))
    if not path.is_file():
        raise InputError(f"{path} is no technique. Give {', '.join(SHIPPED)} or the path of a technique file.")
    try:
        return technique_in(json.loads(path.read_bytes(), object_pairs_hook=_without_repeats))
    except json.JSONDecodeError as error:
        problem = (
            f"it is not JSON at line {error.lineno}, column {error.colno} ({error.msg}). "
            "Check the commas and straight quotes there, and write decimals with a point"
        )
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text. Save it as UTF-8"
    except InputError as error:
        problem = str(error)
    raise InputError(f"The technique file {path} cannot be used: {problem}.")


def technique_in(document: Any) -> Technique:
    if not isinstance(document, dict) or document.get("format_version") != _FORMAT_VERSION:
        raise InputError(
            f"it lacks a format_version of {_FORMAT_VERSION}, without quotes. Start from a copy of a shipped technique"
        )
    if strange := [key for key in document if key not in _HEADINGS]:
        raise InputError(f"{strange[0]} stands outside sourced and unconfirmed. Move it into one, or remove it")
    heading = _Values({key: document[key] for key in ("name", "builds") if key in document})
    figures = _figures(document)
    values = _Values({figure.key: figure.value for figure in figures})
    technique = Technique(
        heading.text("name"),
        _ear_rules(values) if heading.word("builds", "ear", "nose") == "ear" else _nose_rules(values),
        values.number("rib_stump_mm", 0, 100),
        values.number("sternum_stump_mm", 0, 100),
        values.number("calcified_above_hu", 50, 3000),
        values.optional("youngest_age_years", 0, 100),
        values.optional("smallest_chest_mm", 200, 2000),
        figures,
        document,
    )
    values.check_all_were_read()
    return technique


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key.strip().lower() for key, _ in pairs]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{repeated[0]} is given twice. Keep one")
    return {key: value for key, (_, value) in zip(keys, pairs, strict=True)}


def _figures(document: dict[str, Any]) -> tuple[Figure, ...]:
    sourced, unconfirmed = (document.get(key) or {} for key in ("sourced", "unconfirmed"))
    if not isinstance(sourced, dict) or not isinstance(unconfirmed, dict):
        raise InputError('sourced and unconfirmed must each be a list of "name": value within { }')
    _without_repeats([*sourced.items(), *unconfirmed.items()])
    shipped = [item for path in SHIPPED.values() for item in json.loads(path.read_bytes())["sourced"].items()]
    figures = []
    for key, entry in sourced.items():
        if not isinstance(entry, dict) or set(entry) != {"value", "source"} or not isinstance(entry["source"], str):
            raise InputError(f"{key} is under sourced, so it needs a value and a source. Or move it to unconfirmed")
        # Our source does not vouch for a value that someone has changed.
        is_ours = any(known["source"] == entry["source"] for _, known in shipped)
        source = None if is_ours and (key, entry) not in shipped else entry["source"].strip() or None
        figures.append(Figure(key, entry["value"], source))
    return (*figures, *(Figure(key, value, None) for key, value in unconfirmed.items()))


class _Values:
    def __init__(self, values: dict[str, Any]) -> None:
        self._values, self._asked = values, set[str]()

    def names_before(self, suffix: str) -> list[str]:
        return [match[1] for key in self._values if (match := re.fullmatch(rf"([a-z0-9_]{{1,40}}){suffix}", key))]

    def get(self, key: str) -> Any:
        self._asked.add(key)
        if key not in self._values:
            near = get_close_matches(key, set(self._values) - self._asked, 1, 0.85)
            raise InputError(f"{key} is missing. " + (f"Is {near[0]} a misspelling of it" if near else "Add it"))
        return self._values[key]

    def text(self, key: str) -> str:
        value = self.get(key)
        if not isinstance(value, str) or not value.strip():
            raise self._wrong(key, "text in quotes")
        return value.strip()

    def word(self, key: str, *words: str) -> Any:
        if (word := " ".join(str(self.get(key)).lower().split())) not in words:
            raise self._wrong(key, " or ".join(f'"{word}"' for word in words))
        return word

    def number(self, key: str, lowest: float, highest: float) -> float:
        if not _is_between(self.get(key), lowest, highest):
            raise self._wrong(key, f"a number from {lowest:g} to {highest:g}, without quotes or a unit")
        return float(self.get(key))

    def optional(self, key: str, lowest: float, highest: float) -> float | None:
        self._asked.add(key)
        return None if self._values.get(key) is None else self.number(key, lowest, highest)

    def cartilages(self, key: str) -> tuple[int, ...]:
        value = self.get(key)
        numbers = value if isinstance(value, list) else [value]
        if not numbers or not all(_is_between(number, 1, 10) and number % 1 == 0 for number in numbers):
            raise self._wrong(key, "cartilage numbers from 1 to 10, like [6, 7]")
        return tuple(dict.fromkeys(map(int, numbers)))

    def size(self, key: str) -> list[float]:
        value = self.get(key)
        if not isinstance(value, list) or len(value) != 3 or not all(_is_between(mm, 0.1, 300) for mm in value):
            raise self._wrong(key, "[length, width, thickness], each from 0.1 to 300")
        if value[0] < max(value):
            raise self._wrong(key, "its length first")
        return [float(mm) for mm in value]

    def check_all_were_read(self) -> None:
        for key in sorted(set(self._values) - self._asked):
            near = get_close_matches(key, self._asked, 1)
            raise InputError(f"{key} means nothing here. Remove it" + (f", or write {near[0]}" if near else ""))

    def _wrong(self, key: str, expected: str) -> InputError:
        return InputError(f"{key} is {json.dumps(self._values[key], ensure_ascii=False)}. Give {expected}")


def _is_between(value: Any, lowest: float, highest: float) -> bool:
    return type(value) in (int, float) and lowest <= value <= highest


def _ear_rules(values: _Values) -> EarRules:
    base_from = tuple(sorted(values.cartilages("base_from")))
    if base_from[-1] - base_from[0] > 1:
        raise InputError("base_from must be one cartilage or two neighbours, like [6, 7]")
    strips = [_strip(values, name) for name in values.names_before("_from") if name != "base"]
    return EarRules(
        values.word("donor_side", "same", "opposite"),
        base_from,
        values.number("skin_allowance_mm", 0, 10),
        values.number("base_most_uncovered_pct", 0, 50),
        values.number("base_thickness_mm", 0.5, 20),
        values.number("base_thinnest_mm", 0.5, 20),
        values.number("splice_overlap_mm", 0, 50),
        # The order of a file's lines changes nothing: the longest piece chooses first, and offcuts come last.
        tuple(sorted(strips, key=lambda strip: (strip.source == OFFCUTS, -strip.per_ear_height, strip.name))),
    )


def _strip(values: _Values, name: str) -> Strip:
    key = f"{name}_from"
    return Strip(
        name.replace("_", " "),
        values.word(key, FIRST_FREE, OFFCUTS) if isinstance(values.get(key), str) else values.cartilages(key),
        values.number(f"{name}_per_ear_height", 0.01, 5),
        values.number(f"{name}_width_mm", 0.5, 30),
        values.number(f"{name}_thickness_mm", 0.5, 30),
    )


def _nose_rules(values: _Values) -> NoseRules:
    names = sorted(values.names_before("_graft_mm"))
    if not names:
        raise InputError('it lists no graft. Add one like "dorsal_graft_mm": [35, 7, 3]')
    return NoseRules(
        values.cartilages("donors"),
        values.number("shortest_harvest_mm", 5, 150),
        values.number("straight_within_mm", 0.1, 20),
        values.number("core_under_surface_mm", 0, 5),
        values.number("clear_under_pct", 0.1, 100),
        tuple(Graft(name.replace("_", " "), *values.size(f"{name}_graft_mm")) for name in names),
    )
