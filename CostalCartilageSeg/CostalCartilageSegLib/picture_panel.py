"""The unfolded chest wall, which takes clicks, and the chosen cartilage laid straight."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import qt
from PIL import Image, ImageDraw

from CostalCartilageSegLib.context import Context
from slenderseg.cartilage import curves
from slenderseg.cartilage.annotation import Annotation
from slenderseg.cartilage.findings import Findings
from slenderseg.cartilage.measures import points_along
from slenderseg.cartilage.tracing import line_from_picks
from slenderseg.cartilage.views import WallPicture, straightened_view, unfolded_view, write_text

_WALL_SIZE, _STRAIGHT_SIZE = (480, 380), (480, 170)
_NEAR_PIXELS = 25


class ClickablePicture(qt.QLabel):
    clicked_at: Callable[[int, int], None] | None = None

    def mousePressEvent(self, event: Any) -> None:
        if self.clicked_at and event.button() == qt.Qt.LeftButton:
            self.clicked_at(event.pos().x(), event.pos().y())


class PicturePanel:
    def __init__(self, context: Context, choose: Callable[[str], None]) -> None:
        self.context, self.ui, self._choose = context, context.ui, choose
        self.view: WallPicture | None = None
        self._drawn_from: Findings | None = None
        self._picks: list[tuple[float, float, float]] | None = None
        self.wall_label = ClickablePicture()
        self.wall_label.setFixedSize(*_WALL_SIZE)
        self.wall_label.clicked_at = lambda column, row: context.run(lambda: self._click(column, row))
        self.ui.wallFrame.layout().addWidget(self.wall_label)

    def start_drawing(self) -> None:
        """Clicks now trace the chosen cartilage, where they otherwise choose one."""
        self._picks = []

    def stop_drawing(self) -> None:
        self._picks = None

    @property
    def is_drawing(self) -> bool:
        return self._picks is not None

    def show(self, annotation: Annotation, out_of_date: list[str]) -> None:
        case, name = self.context.current(), self.context.chosen
        findings, ct = case.last_findings, case.nodes.ct()
        found = findings.found
        if not found:
            self.clear()
            return
        if self.view is None or self._drawn_from is not findings:
            self.view, self._drawn_from = unfolded_view(ct, case.labels, found, _WALL_SIZE), findings
        wall, straight = self.view.picture.copy(), Image.new("RGB", _STRAIGHT_SIZE)
        line = annotation.lines_mm.get(name, findings.cartilages[name].centerline_mm)
        if line is not None and len(line):
            _draw_line(wall, self.view.pixels_of(line), with_points=name in annotation.lines_mm)
        if line is not None and len(line) > 1 and curves.length(line) > 1:
            straight = straightened_view(ct, case.labels, name, line, self.view.wall.axis_xy_mm, _STRAIGHT_SIZE)
        else:
            write_text(
                straight, (straight.width / 2, straight.height / 2), f"{name} has no centerline", 14, "white", "mm"
            )
        if out_of_date:
            write_text(wall, (wall.width / 2, wall.height - 6), "Outlines are out of date", 15, "#ffbe46", "md")
        self.wall_label.setPixmap(_pixmap(wall))
        self.ui.straightLabel.setPixmap(_pixmap(straight))
        self.ui.wallFrame.visible = self.ui.straightLabel.visible = True

    def clear(self) -> None:
        self.view = self._drawn_from = None
        self.ui.wallFrame.visible = self.ui.straightLabel.visible = False

    def _click(self, column: int, row: int) -> None:
        case, view, name = self.context.current(), self.view, self.context.chosen
        if view is None:
            return
        if self._picks is None:
            found = case.last_findings.found
            gaps = {c.name: np.hypot(*(view.pixels_of(points_along([c])) - (column, row)).T).min() for c in found}
            if min(gaps.values()) < _NEAR_PIXELS:
                self._choose(min(gaps, key=gaps.__getitem__))
            return
        picks = np.array([*self._picks, (*view.place_of(column, row), 0.0)])
        if len(picks) > 1 and np.linalg.norm(picks[-1] - picks[-2]) < 3:
            return
        self._picks.append(tuple(picks[-1]))
        if len(picks) == 1:
            case.set_line(name, view.wall.to_world(picks[:, 0], picks[:, 1]))
        else:
            case.set_line(name, curves.every(line_from_picks(case.nodes.ct(), view.wall, name, picks), 8.0))


def _draw_line(picture: Image.Image, pixels: np.ndarray, with_points: bool) -> None:
    draw = ImageDraw.Draw(picture)
    draw.line(pixels.ravel().tolist(), "white", 2)
    for x, y in pixels.tolist() if with_points else []:
        draw.ellipse((x - 2.5, y - 2.5, x + 2.5, y + 2.5), "white", "black")


def _pixmap(picture: Image.Image) -> Any:
    stream, pixmap = io.BytesIO(), qt.QPixmap()
    picture.save(stream, "PNG", compress_level=0)
    pixmap.loadFromData(qt.QByteArray(stream.getvalue()))
    return pixmap
