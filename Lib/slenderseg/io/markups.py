"""Slicer's `.mrk.json` curves, in LPS."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slenderseg.errors import InputError

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)
_TO_LPS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}


@dataclass(frozen=True)
class Curve:
    name: str
    points_mm: np.ndarray
    description: str = ""
    """Kept on the first control point, where Slicer shows and preserves it."""
    colour: tuple[float, float, float] | None = None


def write_curves(path: Path, curves: Iterable[Curve]) -> None:
    markups = ",\n".join(json.dumps(_markup(curve), separators=(",", ":")) for curve in curves)
    path.write_text(f'{{"@schema":"{_SCHEMA}","markups":[\n{markups}\n]}}\n', encoding="utf-8")


def read_curves(path: Path) -> list[Curve]:
    try:
        # Slicer leaves the name out of a file that holds one curve, and names the file instead.
        return [_curve(markup, path.name.split(".")[0]) for markup in json.loads(path.read_bytes())["markups"]]
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} cannot be read as Slicer curves ({cause}). Save it again as .mrk.json.") from error


def _markup(curve: Curve) -> dict[str, object]:
    points: list[dict[str, object]] = [{"position": point} for point in np.round(curve.points_mm, 2).tolist()]
    if curve.description:
        points[0]["description"] = curve.description
    markup: dict[str, object] = {"type": "Curve", "name": curve.name, "coordinateSystem": "LPS"}
    if curve.colour:
        markup["display"] = {"selectedColor": curve.colour, "glyphScale": 1.0, "pointLabelsVisibility": False}
    return markup | {"controlPoints": points}


def _curve(markup: dict, default_name: str) -> Curve:
    points, system = markup.get("controlPoints", []), markup.get("coordinateSystem", "LPS").strip().upper()
    if system not in _TO_LPS:
        raise ValueError(f"its coordinate system is {system}, not LPS or RAS")
    # Slicer also saves the points that were skipped, cleared or not yet placed.
    placed = [point["position"] for point in points if point.get("positionStatus", "defined").lower() == "defined"]
    positions = np.array(placed, dtype=float).reshape(len(placed), 3)
    if not np.isfinite(positions).all():
        raise ValueError("a position is not a number")
    return Curve(
        str(markup.get("name") or default_name).strip(),
        positions * _TO_LPS[system],
        str(points[0].get("description") or "") if points else "",
    )
