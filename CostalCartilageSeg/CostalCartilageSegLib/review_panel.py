"""The table of the twenty cartilages, and what is known of the chosen one."""

import qt

from CostalCartilageSegLib.context import Context
from slenderseg.cartilage.anatomy import NAMES
from slenderseg.cartilage.annotation import Annotation
from slenderseg.cartilage.counting import count_in_words
from slenderseg.cartilage.measures import Cartilage
from slenderseg.cartilage.review import is_reviewed
from slenderseg.cartilage.views import rgb_of

_COLUMNS = ("", "Status", "Length\nmm", "Width\nmm", "Thickness\nmm", "Calcified\n%", "Model's\nconfidence", "Review")
_AMBER, _BLACK = (255, 205, 110), (0, 0, 0)


class ReviewPanel:
    def __init__(self, context: Context) -> None:
        self.context, self.ui = context, context.ui
        table = self.ui.table
        table.columnCount, table.rowCount = len(_COLUMNS), len(NAMES)
        table.setHorizontalHeaderLabels(list(_COLUMNS))

    def show(self, annotation: Annotation, out_of_date: list[str]) -> None:
        findings, table = self.context.current().last_findings, self.ui.table
        for row, (name, cartilage) in enumerate(findings.cartilages.items()):
            is_stale, reviewed = name in out_of_date, is_reviewed(annotation.tags[name])
            review = "reviewed" if reviewed else "check" if cartilage.doubts or is_stale else ""
            cells = [name, *(["out of date", *[""] * 5] if is_stale else _measures(cartilage)), review]
            for column, text in enumerate(cells):
                item = qt.QTableWidgetItem(text)
                item.setToolTip("; ".join(cartilage.doubts))
                if column == 0 or review == "check":
                    item.setBackground(qt.QBrush(qt.QColor(*(_AMBER if column else rgb_of(name)))))
                    item.setForeground(qt.QBrush(qt.QColor(*_BLACK)))
                table.setItem(row, column, item)
        table.resizeColumnsToContents()
        stale = [f"Edited since they were measured: {', '.join(out_of_date)}."] if out_of_date else []
        unnamed = self.context.current().nodes.unnamed_segments()
        left_out = [f"Not named like L7, so not measured or exported: {', '.join(unnamed)}."] if unnamed else []
        self.warn("\n".join([*stale, *left_out, *findings.warnings]))
        self.ui.countLabel.text = count_in_words(findings.count_rests_on) if findings.count_rests_on else ""
        self.ui.updateButton.visible = bool(out_of_date)

    def show_chosen(self, annotation: Annotation, out_of_date: list[str]) -> None:
        name = self.context.chosen
        cartilage = self.context.current().last_findings.cartilages[name]
        was_blocked = self.ui.table.blockSignals(True)
        self.ui.table.selectRow(NAMES.index(name))
        self.ui.table.blockSignals(was_blocked)
        notes = ["its measures are out of date"] if name in out_of_date else list(cartilage.doubts)
        notes += ["its line was drawn or moved, and the measures are still the segment's"] * (
            name in annotation.lines_mm
        )
        side = "left" if name[0] == "L" else "right"
        self.ui.chosenLabel.text = f"{name}, on the patient's {side}" + (": " + "; ".join(notes) if notes else "") + "."

    def clear(self, reason: str) -> None:
        self.ui.table.clearContents()
        self.ui.updateButton.visible = False
        self.ui.chosenLabel.text = self.ui.countLabel.text = ""
        self.warn(reason)

    def warn(self, text: str) -> None:
        self.ui.warningLabel.text = text
        self.ui.warningLabel.visible = bool(text)


def _measures(cartilage: Cartilage) -> list[str]:
    def shown(value: float | None, decimals: int) -> str:
        return "" if value is None else f"{value:.{decimals}f}"

    at_least = "> " if cartilage.status == "truncated" and cartilage.length_mm else ""
    return [
        cartilage.status_in_words,
        at_least + shown(cartilage.length_mm, 0),
        shown(cartilage.width_mm, 1),
        shown(cartilage.thickness_mm, 1),
        shown(cartilage.calcified_pct, 0),
        shown(cartilage.confidence, 2),
    ]
