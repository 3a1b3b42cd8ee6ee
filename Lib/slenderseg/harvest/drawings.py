"""Line drawings for the report: a cartilage's profile, and the base at true size."""

from xml.etree.ElementTree import Element

import numpy as np

from slenderseg.harvest import outline
from slenderseg.harvest.donor import Donor
from slenderseg.harvest.markup import tag
from slenderseg.harvest.planning import Plan
from slenderseg.harvest.wording import colour_of_piece

_LEFT, _TOP, _PLOT_WIDTH, _PLOT_HEIGHT = 34, 20, 620, 96
_TALLEST_MM = 24


def profile(plan: Plan, donor: Donor, longest_mm: float) -> Element:
    """Width, thickness and calcification from the rib inwards, over the pieces that are cut from it."""
    bottom = _TOP + _PLOT_HEIGHT

    def x(mm: float | np.ndarray) -> np.ndarray:
        return np.round(_LEFT + np.asarray(mm) * _PLOT_WIDTH / longest_mm, 1)

    def line(shares: np.ndarray) -> str:
        return _points(np.stack([x(donor.along_mm), bottom - np.clip(shares, 0, 1) * _PLOT_HEIGHT], axis=1))

    def band(start: float, end: float, colour: str) -> Element:
        return tag("rect", x=x(start), y=_TOP, width=x(end) - x(start), height=_PLOT_HEIGHT, fill=colour, opacity=0.3)

    start, end = donor.between_stumps_mm
    parts = [band(0, start, "#777"), band(max(start, end), donor.length_mm, "#777")]
    for stretch in dict.fromkeys(cut.stretch for cut in plan.cuts if cut.cartilage == donor.name):
        index = next(index for index, piece in enumerate(plan.pieces) if stretch in piece.stretches)
        parts.append(band(stretch.from_mm, stretch.to_mm, colour_of_piece(index)))
        parts.append(_text(x((stretch.from_mm + stretch.to_mm) / 2), _TOP + 11, stretch.name, "middle"))
    for mm in range(0, _TALLEST_MM + 1, 6):
        y = bottom - mm / _TALLEST_MM * _PLOT_HEIGHT
        parts.append(tag("path", d=f"M{_LEFT} {y}h{_PLOT_WIDTH}", stroke="#ccc", stroke_width=0.5))
        parts.append(_text(_LEFT - 4, y + 3, str(mm), "end"))
        parts.append(_text(_LEFT + _PLOT_WIDTH + 4, y + 3, f"{100 * mm // _TALLEST_MM}%", fill="#b00"))
    parts += [_text(x(mm), bottom + 12, str(mm), "middle") for mm in range(0, int(longest_mm) + 1, 10)]
    closed = f"{_LEFT},{bottom} {line(donor.calcified_pct / 100)} {x(donor.length_mm)},{bottom}"
    parts.append(tag("polygon", points=closed, fill="#d22", opacity=0.4))
    for sizes, dashes in ((donor.widths_mm, "none"), (donor.thicknesses_mm, "5 2")):
        parts.append(
            tag("polyline", points=line(sizes / _TALLEST_MM), fill="none", stroke="black", stroke_dasharray=dashes)
        )
    first = "the junction" if donor.starts_at_junction else "where it is first seen"
    last = {"sternum": "the sternum", "tip": "its free tip", "unseen": "where it is last seen"}[donor.ends_at]
    parts.append(_text(_LEFT, 13, f"{donor.name}, from {first} to {last}", font_weight="bold"))
    return tag("svg", *parts, viewBox=f"0 0 {_LEFT + _PLOT_WIDTH + 36} {bottom + 18}", font_size=10, class_="profile")


def template(height_mm: float, width_mm: float, ear: str) -> Element:
    """One unit is a millimetre on paper."""
    width, height = max(width_mm + 36, 70), height_mm + 26
    backwards = 1 if ear == "left" else -1
    edge = outline.unit_outline() * (backwards * width_mm, -height_mm) + (width / 2, height / 2 - 3)
    left = width / 2 - 25
    return tag(
        "svg",
        tag("polygon", points=_points(edge), fill="none", stroke="black", stroke_width=0.3, id="base-outline"),
        _text(width / 2, 5, f"{ear.upper()} ear, base {height_mm:g} x {width_mm:g} mm", "middle"),
        _text(width / 2 - backwards * (width_mm / 2 + 8), height / 2, "front", "middle"),
        tag("rect", x=left, y=height - 9, width=50, height=1.2, id="bar"),
        _text(width / 2, height - 3, "50 mm", "middle"),
        viewBox=f"0 0 {width} {height}",
        width=f"{width}mm",
        height=f"{height}mm",
        font_size=3.5,
        class_="template",
    )


def _points(points: np.ndarray) -> str:
    return " ".join(f"{x:.2f},{y:.2f}" for x, y in points.tolist())


def _text(x: float | np.ndarray, y: float, text: str, anchor: str = "start", **attributes: object) -> Element:
    return tag("text", text, x=x, y=y, text_anchor=anchor, **attributes)
