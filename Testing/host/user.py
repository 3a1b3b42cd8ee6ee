"""A person at a module's panel."""

import importlib
import time

import numpy as np
import slicer
from PySide6 import QtCore, QtWidgets
from PySide6.QtTest import QTest

from host.pythonqt import unwrap, wrap
from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import NAMES

LEFT = QtCore.Qt.MouseButton.LeftButton


class User:
    def __init__(self, dialogs, module="CostalCartilageSeg"):
        self.dialogs, self.actions = dialogs, 0
        self.window = QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(self.window).setContentsMargins(0, 0, 0, 0)
        self.widget = getattr(importlib.import_module(module), f"{module}Widget")(wrap(self.window))
        self.widget.setup()
        self.widget.enter()
        self.window.resize(530, 900)
        self.window.show()
        self.panel, self.logic, self.ui = self.widget.panel, self.widget.logic, self.widget.panel.ui

    @property
    def case(self):
        return self.panel.context.case

    def click(self, name, *answers):
        """Each answer goes to a dialog that the click must open, and counts as an action too."""
        button = unwrap(getattr(self.ui, name))
        assert button.isEnabled(), f"{name} is disabled"
        assert button.isVisibleTo(self.window), f"{name} is hidden"
        self.dialogs.answers.extend(answers)
        QTest.mouseClick(button, LEFT)
        assert not self.dialogs.answers, "a dialog did not open"
        self.actions += 1 + len(answers)

    def choose(self, name):
        table = unwrap(self.ui.table)
        table.scrollToItem(item := table.item(NAMES.index(name), 1))
        QTest.mouseClick(table.viewport(), LEFT, pos=table.visualItemRect(item).center())
        self.actions += 1

    def choose_other(self, name):
        self.ui.otherBox.currentText = name
        self.actions += 1

    def ask_for_ear(self, technique, side, height, width, helix=0):
        self.ui.techniqueBox.currentText, self.ui.earBox.currentText = technique, f"Patient's {side}"
        self.ui.earHeightBox.value, self.ui.earWidthBox.value, self.ui.helixBox.value = height, width, helix

    def piece(self, name):
        table = unwrap(self.ui.planTable)
        rows = [[table.item(row, column).text() for column in range(5)] for row in range(table.rowCount())]
        return dict(zip(("needs", "cut", "verdict", "spare"), next(r for r in rows if r[0] == name)[1:], strict=True))

    def click_on_wall(self, points_mm):
        """Tracing one line is one action."""
        for pixel in np.rint(self.panel.pictures.view.pixels_of(points_mm)).astype(int).tolist():
            QTest.mouseClick(unwrap(self.panel.pictures.wall_label), LEFT, pos=QtCore.QPoint(*pixel))
        self.actions += 1

    def place_in_a_view(self, line_mm, count=6):
        interaction = slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
        assert interaction.GetCurrentInteractionMode() == interaction.Place
        selection = slicer.mrmlScene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
        for point in curves.evenly_spaced(line_mm, count) * (-1, -1, 1):
            slicer.mrmlScene.GetNodeByID(selection.GetActivePlaceNodeID()).AddControlPointWorld(point.tolist())
        self.actions += 1

    def row(self, name):
        table = unwrap(self.ui.table)
        cells = [table.item(NAMES.index(name), column).text() for column in range(1, table.columnCount())]
        return dict(zip(("status", "length", "width", "thickness", "calcified", "sure", "review"), cells, strict=True))

    def wait(self, until=lambda: True, seconds=300):
        """Run the event loop until that holds, and then until the panel has settled."""
        deadline = time.monotonic() + seconds
        while not until() or self.panel._settled.active:
            assert time.monotonic() < deadline, "it never happened"
            QTest.qWait(20)

    def wait_for_job(self):
        self.wait(lambda: self.logic.job is None)
