"""Supply the names that only the desktop application has."""

import os
import sys
import types
import unittest
from collections import deque
from pathlib import Path

import slicer
from PySide6 import QtUiTools, QtWidgets

from host import widgets
from host.pythonqt import qt_module, wrap, wrapped_class


class Dialogs:
    """What was shown, and the answers that a test lines up. An unexpected question is an error."""

    def __init__(self):
        self.errors, self.questions, self.answers = [], [], deque()

    def answer(self, question):
        self.questions.append(question)
        return self.answers.popleft()


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        """The real one adds the developer's buttons."""

    def resourcePath(self, name):
        return str(Path(sys.modules[type(self).__module__].__file__).parent / "Resources" / name)


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        print(message)


def new_scene():
    """A scene with the module logics that register node classes and read and write files, and the usual views."""
    scene, application = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    logics = [application]
    for name in ("Colors", "Volumes", "Terminologies", "Segmentations", "Markups", "Models"):
        kind = {"Colors": "Color", "Terminologies": "TerminologiesModule", "Segmentations": "SegmentationsModule"}
        logic = getattr(slicer, f"vtkSlicer{kind.get(name, name)}Logic")()
        logic.SetMRMLApplicationLogic(application)
        application.SetModuleLogic(name, logic)
        if name != "Terminologies":
            logic.SetMRMLScene(scene)
        logics.append(logic)
    for name, orientation in (("Red", "Axial"), ("Yellow", "Sagittal"), ("Green", "Coronal")):
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLScene(scene)
        logic.AddSliceNode(name).SetOrientation(orientation)
        logics.append(logic)
    return scene, logics


def start(cache):
    """Gives the dialogs. `slicer.mrmlScene` is a new scene afterwards, which unpacks bundles in `cache`."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    slicer.host_application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
    slicer.mrmlScene, slicer.host_logics = new_scene()
    files, cached = slicer.vtkDataIOManager(), slicer.vtkCacheManager()
    cached.SetRemoteCacheDirectory(str(cache))
    files.SetCacheManager(cached)
    slicer.mrmlScene.SetDataIOManager(files)
    qt, dialogs = sys.modules.setdefault("qt", qt_module()), Dialogs()
    qt.QFileDialog.getExistingDirectory = lambda _parent, title, _start: str(dialogs.answer(title))
    qt.QFileDialog.getOpenFileName = lambda _parent, title, _start, _filter: str(dialogs.answer(title))
    slicer.util.confirmYesNoDisplay = lambda text, _title: dialogs.answer(text)
    slicer.util.errorDisplay = lambda text, _title: dialogs.errors.append(text)
    slicer.util.mainWindow = lambda: None
    slicer.util.resetSliceViews = lambda: [logic.FitSliceToAll() for logic in slicer.host_logics[-3:]]
    slicer.util.loadUI = _load_ui
    slicer.qMRMLSegmentEditorWidget = wrapped_class(widgets.qMRMLSegmentEditorWidget)
    bases = sys.modules.setdefault("slicer.ScriptedLoadableModule", types.ModuleType("slicer.ScriptedLoadableModule"))
    for base in (ScriptedLoadableModule, ScriptedLoadableModuleWidget, ScriptedLoadableModuleTest):
        setattr(bases, base.__name__, base)
    return dialogs


def _load_ui(path):
    loader = QtUiTools.QUiLoader()
    for widget in (widgets.qMRMLWidget, widgets.ctkCollapsibleButton, widgets.qMRMLNodeComboBox):
        loader.registerCustomWidget(widget)
    form = loader.load(path)
    for child in form.findChildren(QtWidgets.QWidget):
        unknown = [bytes(name) for name in child.dynamicPropertyNames() if not bytes(name).startswith(b"_")]
        assert not unknown, f"{child.objectName()} has no property {unknown}"
    return wrap(form)
