"""The tables of frames and of eyes, and what is known of the frame that is shown."""

from typing import Any

import qt

from slenderseg.nerves.study import Study
from slenderseg.nerves.tables import FrameResult, Subject

_MEASURES = ("cnfl", "cnfd", "cnbd")
_HEADS = ("CNFL\nmm/mm\N{SUPERSCRIPT TWO}", "CNFD\n/mm\N{SUPERSCRIPT TWO}", "CNBD\n/mm\N{SUPERSCRIPT TWO}")
_AMBER, _BLACK = (255, 205, 110), (0, 0, 0)
_MOST_FAILURES = 5


class ReviewPanel:
    def __init__(self, ui: Any) -> None:
        self.ui = ui
        self._filled: dict[str, list[list[str]]] = {}
        heads = {
            "framesTable": ("Frame", "Eye", *_HEADS, "In the means"),
            "subjectsTable": ("Person", "Eye", "n", *_HEADS),
        }
        for name, columns in heads.items():
            getattr(ui, name).columnCount = len(columns)
            getattr(ui, name).setHorizontalHeaderLabels(list(columns))

    def show(self, study: Study | None, index: int | None, is_edited: bool, problem: str) -> None:
        frames, ui = study.frames if study else [], self.ui
        self._fill("framesTable", [_frame_row(frame, is_edited and at == index) for at, frame in enumerate(frames)])
        self._fill("subjectsTable", [_subject_row(subject) for subject in study.subjects] if study else [])
        if index is not None:
            ui.framesTable.selectRow(index)
        ui.placeLabel.text = "" if index is None else f"{index + 1} of {len(frames)}"
        ui.previousButton.enabled = bool(index)
        ui.nextButton.enabled = index is not None and index + 1 < len(frames)
        ui.useButton.text = "Leave out" if index is None or frames[index].included else "Count it"
        stale = "Edited: its measures, its curves and the means are out of date. Press Measure again."
        ui.frameLabel.text = "" if index is None else stale if is_edited else _details(frames[index])
        notes = [problem, *([*study.warnings, *list(study.failures.values())[:_MOST_FAILURES]] if study else [])]
        ui.warningLabel.text = "\n".join(filter(None, notes))
        ui.warningLabel.visible = any(notes)

    def _fill(self, name: str, rows: list[list[str]]) -> None:
        """Only the rows that changed: a study can have thousands."""
        table, before = getattr(self.ui, name), self._filled.get(name, [])
        table.rowCount, self._filled[name] = len(rows), rows
        for row, cells in enumerate(rows):
            for column, text in enumerate(cells if row >= len(before) or cells != before[row] else []):
                item = qt.QTableWidgetItem(text)
                if name == "framesTable" and cells[-1].startswith("no"):
                    item.setBackground(qt.QBrush(qt.QColor(*_AMBER)))
                    item.setForeground(qt.QBrush(qt.QColor(*_BLACK)))
                table.setItem(row, column, item)
        if rows != before:
            table.resizeColumnsToContents()


def _frame_row(frame: FrameResult, is_edited: bool) -> list[str]:
    values = ["edited" if is_edited else _shown(getattr(frame.measures, name)) for name in _MEASURES]
    why = ", ".join(frame.flags) if frame.use is None else "by hand"
    return [frame.image, frame.identity.eye, *values, ("yes" if frame.included else "no") + f": {why}" * bool(why)]


def _subject_row(subject: Subject) -> list[str]:
    who = subject.identity
    values = [
        " \N{PLUS-MINUS SIGN} ".join(filter(None, (_shown(subject.means[name]), _shown(subject.deviations[name]))))
        for name in _MEASURES
    ]
    return [", ".join(filter(None, (who.person, who.visit, who.region))), who.eye, str(subject.n), *values]


def _details(frame: FrameResult) -> str:
    m = frame.measures
    parts = [f"CTBD {m.ctbd:.1f}", f"CNFA {m.cnfa:.4f}", f"width {m.width_um:.1f} um", f"CNFrD {m.cnfrd:.3f}"]
    parts += [f"tortuosity {m.tortuosity:.1f}"] if m.tortuosity is not None else []
    return f"{frame.image}{', corrected' * frame.corrected}: {', '.join(parts)}. Main fibres are red."


def _shown(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}"
