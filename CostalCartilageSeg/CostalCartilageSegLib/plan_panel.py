"""Ask for an ear or a nose, and show the plan's verdict and pieces."""

import re
import shutil
from itertools import count

import qt
from PIL import ImageColor

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.context import Context
from CostalCartilageSegLib.harvest import Harvest
from slenderseg.errors import InputError
from slenderseg.harvest import wording
from slenderseg.harvest.outdating import RECORD_NAME
from slenderseg.harvest.record import Record
from slenderseg.harvest.request import Request
from slenderseg.harvest.technique import EarRules
from slenderseg.harvest.technique_files import SHIPPED, read_technique
from slenderseg.scene.panel_context import EXPECTED_ERRORS

_TECHNIQUES, _SIDES = list(SHIPPED), [None, "left", "right"]
_FROM_FILE = len(_TECHNIQUES)
_SIZES = {"ear_height_mm": "earHeightBox", "ear_width_mm": "earWidthBox", "helix_mm": "helixBox"}
_COLUMNS = ("Piece", "Needs, mm", "Cut, mm", "Verdict", "Spare, mm")


class PlanPanel:
    def __init__(self, context: Context) -> None:
        self.context, self.ui = context, context.ui
        self._harvest: Harvest | None = None
        self.ui.planTable.columnCount = len(_COLUMNS)
        self.ui.planTable.setHorizontalHeaderLabels(list(_COLUMNS))
        self.ui.techniqueBox.connect("currentIndexChanged(int)", lambda _index: self._show_fields())
        context.on_click(self.ui.openTechniqueButton, self._open_technique)
        context.on_click(self.ui.copyTechniqueButton, self._copy_technique)
        context.on_click(self.ui.planButton, lambda: self.harvest.make(self._request()))
        context.on_click(self.ui.resetCutsButton, lambda: self.harvest.reset_cuts())
        context.on_click(self.ui.removePlanButton, self._remove)
        context.on_click(self.ui.exportPlanButton, self._export)

    @property
    def harvest(self) -> Harvest:
        case = self.context.current()
        if self._harvest is None or self._harvest.case is not case:
            self._harvest = Harvest(case)
            self._fill_fields(self._harvest.record)
        return self._harvest

    def show(self, case: Case | None) -> None:
        record, problem = None, ""
        try:
            if case:
                self.harvest.follow_dragged_cuts()
                record = self.harvest.record
        except EXPECTED_ERRORS as error:
            problem = str(error)
        is_current = record is not None and not record["out_of_date"]
        ui = self.ui
        ui.planSection.enabled = case is not None
        ui.exportPlanButton.enabled = ui.planTable.visible = ui.planNotesLabel.visible = is_current
        ui.resetCutsButton.enabled = bool(record and is_current and record["moved_cuts"])
        ui.removePlanButton.enabled = record is not None
        ui.verdictLabel.text = problem or (_headline(record) if record else "")
        ui.verdictLabel.visible = bool(ui.verdictLabel.text)
        colour = wording.VERDICT_COLOURS[record["verdict"] if record and is_current else "cannot_tell"]
        ui.verdictLabel.styleSheet = f"background: {colour}; color: black; padding: 5px"
        if record and is_current:
            self._show_pieces(record)
        self._show_fields()

    def _show_pieces(self, record: Record) -> None:
        table = self.ui.planTable
        table.rowCount = len(record["pieces"])
        for row, piece in enumerate(record["pieces"]):
            verdict = wording.VERDICT_WORDS[piece["verdict"]]
            cells = piece["name"], wording.size_of(piece), wording.stretches_of(piece), verdict, wording.spare_of(piece)
            colours = {0: wording.colour_of_piece(row), 3: wording.VERDICT_COLOURS[piece["verdict"]]}
            for column, text in enumerate(cells):
                item = qt.QTableWidgetItem(text)
                item.setToolTip(piece["reason"])
                if column in colours:
                    item.setBackground(qt.QBrush(qt.QColor(*ImageColor.getrgb(colours[column]))))
                    item.setForeground(qt.QBrush(qt.QColor(0, 0, 0)))
                table.setItem(row, column, item)
        table.resizeColumnsToContents()
        notes = wording.faults_of(record)
        if record["other_side"]:
            notes.append(f"The other side, for comparison only. {wording.verdict_of(record['other_side'])}")
        if ranked := [one["cartilage"] for one in record["ranking"] if one["holds"]]:
            notes.append(f"Ranked, best first: {', '.join(ranked)}.")
        self.ui.planNotesLabel.text = "\n\n".join([*notes, "Drag a numbered cut in a view to move it."])

    def _show_fields(self) -> None:
        """A file can be for either, so it shows all."""
        index, ui = self.ui.techniqueBox.currentIndex, self.ui
        is_nose = index == _TECHNIQUES.index("rhinoplasty")
        ui.earFields.visible, ui.noseFields.visible = not is_nose, is_nose or index == _FROM_FILE
        ui.copyTechniqueButton.enabled = index != _FROM_FILE
        ui.techniqueFileEdit.visible = index == _FROM_FILE
        ui.techniqueFileEdit.text = str(self.context.path_setting("technique") or "")

    def _fill_fields(self, record: Record | None) -> None:
        """From the result's own plan, or empty: one patient's side and sizes must not pass to the next."""
        asked, ui = record["request"] if record else {}, self.ui
        if record:
            shipped = [read_technique(name).document for name in _TECHNIQUES]
            ui.techniqueBox.currentIndex = [*shipped, asked["technique"]].index(asked["technique"])
        ui.earBox.currentIndex = _SIDES.index(asked.get("ear"))
        ui.donorSideBox.currentIndex = _SIDES.index(asked.get("donor_side"))
        for key, name in (_SIZES | {"age_years": "ageBox"}).items():
            getattr(ui, name).value = asked.get(key) or 0.0
        sizes = asked.get("graft_sizes", ())
        ui.graftsEdit.text = "; ".join(size if isinstance(size, str) else "x".join(map(str, size)) for size in sizes)

    def _request(self) -> Request:
        ui, index = self.ui, self.ui.techniqueBox.currentIndex
        chosen = self.context.path_setting("technique") if index == _FROM_FILE else _TECHNIQUES[index]
        if chosen is None:
            raise InputError("No technique file is chosen. Press Open file.")
        technique, age, donor_side = (
            read_technique(chosen),
            ui.ageBox.value or None,
            _SIDES[ui.donorSideBox.currentIndex],
        )
        if isinstance(technique.rules, EarRules):
            height, width, helix = (getattr(ui, name).value or None for name in _SIZES.values())
            return Request(technique, _SIDES[ui.earBox.currentIndex], height, width, helix, age, donor_side)
        grafts = [size.strip() for size in re.split(r";|,\s", ui.graftsEdit.text) if size.strip()]
        return Request(technique, age_years=age, donor_side=donor_side, graft_sizes=grafts)

    def _open_technique(self) -> None:
        if path := self.context.ask_for_file("Choose a technique file", "Techniques (*.json)"):
            self.context.logic.settings().SetParameter("technique", str(path))
            self.ui.techniqueBox.currentIndex = _FROM_FILE
            read_technique(path)

    def _copy_technique(self) -> None:
        name = _TECHNIQUES[self.ui.techniqueBox.currentIndex]
        if folder := self.context.ask_for_folder("Choose a folder for your copy"):
            path = next(path for n in count(1) if not (path := folder / f"my-{name}-{n}.json").exists())
            shutil.copyfile(SHIPPED[name], path)
            self.context.logic.settings().SetParameter("technique", str(path))
            self.ui.techniqueBox.currentIndex = _FROM_FILE
            self.context.say(f"Edit {path} in a text editor. Each Plan reads it again.")

    def _remove(self) -> None:
        if self.context.agrees("Remove this plan from the scene?"):
            self.harvest.remove()

    def _export(self) -> None:
        folder = self.context.ask_for_folder("Choose a folder for the plan")
        if folder and (not (folder / RECORD_NAME).exists() or self.context.agrees(f"Replace the plan in {folder}?")):
            self.harvest.export(folder)
            self.context.say(f"Exported the plan to {folder}. Open plan.html to read and print it.")


def _headline(record: Record) -> str:
    if record["out_of_date"]:
        return "Out of date: the segmentation or its review has changed since this plan was made. Press Plan."
    asked = record["request"]
    size = f", {asked['ear_height_mm']:g} x {asked['ear_width_mm']:g} mm" if record["ear"] else ""
    cautions = (f"- {caution}" for caution in record["cautions"])
    return "\n".join([wording.title_of(record) + size, wording.verdict_of(record), "", *cautions])
