"""One picture to judge a result by."""

import textwrap

import numpy as np
import SimpleITK as sitk
from PIL import Image

from slenderseg.cartilage.anatomy import PER_SIDE, number_of
from slenderseg.cartilage.counting import count_in_words
from slenderseg.cartilage.findings import Findings
from slenderseg.cartilage.measures import Cartilage
from slenderseg.cartilage.views import axial_view, rgb_of, unfolded_view, write_text

_AMBER = "#ffbe46"
_PICTURES_WIDTH, _WIDTH, _WALL_HEIGHT, _HEIGHT = 1000, 1560, 700, 980


def draw_overview(ct: sitk.Image, labels: sitk.Image, findings: Findings) -> Image.Image:
    notes = _notes(findings)
    page = Image.new("RGB", (_WIDTH, max(_HEIGHT, 465 + 19 * len(notes))))
    found = findings.found
    if found:
        page.paste(unfolded_view(ct, labels, found, (_PICTURES_WIDTH, _WALL_HEIGHT)).picture)
        for place, number in enumerate((4, 7)):
            centre = np.asarray(min(found, key=lambda cartilage: abs(number_of(cartilage.name) - number)).centre_mm)
            view = axial_view(ct, labels, found, centre[2], (_PICTURES_WIDTH // 2 - 4, _HEIGHT - _WALL_HEIGHT - 8))
            page.paste(view, (place * (_PICTURES_WIDTH // 2 + 4), _WALL_HEIGHT + 8))

    left = _PICTURES_WIDTH + 20
    for column, (side, title) in enumerate((("R", "R: patient's right"), ("L", "L: patient's left"))):
        write_text(page, (left + 270 * column, 12), title, 20, "white")
        for number in range(1, PER_SIDE + 1):
            cartilage, top = findings.cartilages[f"{side}{number}"], 22 + 32 * number
            write_text(page, (left + 270 * column, top), cartilage.name, 18, rgb_of(cartilage.name))
            write_text(
                page, (left + 270 * column + 48, top), _summary(cartilage), 18, _AMBER if cartilage.doubts else "white"
            )
    if findings.count_rests_on:
        write_text(page, (left, 378), count_in_words(findings.count_rests_on), 15, "white")
    for row, line in enumerate(notes):
        write_text(page, (left, 405 + 19 * row), line, 15, _AMBER)
    write_text(
        page, (left, page.height - 28), "For research. Not a medical device. Check against the CT.", 15, "#aaaaaa"
    )
    return page


def _summary(cartilage: Cartilage) -> str:
    status, mark = cartilage.status_in_words, " ?" * bool(cartilage.doubts)
    if cartilage.length_mm is None:
        return ("no length" if cartilage.volume_ml else status) + mark
    length = f"{cartilage.length_mm:.0f} mm"
    return {"complete": length, "truncated": f"over {length}, {status}"}.get(
        cartilage.status, f"{length}, {status}"
    ) + mark


def _notes(findings: Findings) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for cartilage in findings.cartilages.values():
        for doubt in cartilage.doubts:
            reasons.setdefault(doubt, []).append(cartilage.name)
    notes = [*findings.warnings, *(f"{', '.join(names)}: {doubt}." for doubt, names in reasons.items())]
    return [line for note in notes for line in textwrap.wrap(note, 72, subsequent_indent="    ")]
