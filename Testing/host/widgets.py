"""Stand-ins for CTK's and Slicer's widgets, with only members that their headers declare for Python."""

import shiboken6
import vtk
from PySide6 import QtCore, QtWidgets


def _stored(kind, name, default):
    return QtCore.Property(
        kind, lambda self: self.__dict__.get(f"_{name}", default), lambda self, value: setattr(self, f"_{name}", value)
    )


class qMRMLWidget(QtWidgets.QWidget):
    pass


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    text = QtCore.Property(str, QtWidgets.QGroupBox.title, QtWidgets.QGroupBox.setTitle)
    collapsed = _stored(bool, "collapsed", False)

    def showEvent(self, _event):
        self.setMaximumHeight(22 if self.collapsed else 2**24 - 1)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    """Like the real one, it follows the scene, and with no None entry always has a node if there is one."""

    SIGNATURES = ("currentNodeChanged(vtkMRMLNode*)",)
    currentNodeChanged = QtCore.Signal(object)
    nodeTypes = _stored("QStringList", "nodeTypes", ())
    showChildNodeTypes = _stored(bool, "showChildNodeTypes", True)
    noneEnabled = _stored(bool, "noneEnabled", False)
    addEnabled = _stored(bool, "addEnabled", True)
    removeEnabled = _stored(bool, "removeEnabled", True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene, self._current, self._attributes, self._box = None, None, [], QtWidgets.QComboBox()
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._box)

    def addAttribute(self, _node_type, name):
        self._attributes.append(name)

    def setMRMLScene(self, scene):
        self._scene = scene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            scene.AddObserver(event, lambda *_: shiboken6.isValid(self) and self.setCurrentNode(self._current))
        self.setCurrentNode(None)

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        nodes = [
            one
            for one in self._scene.GetNodes()
            if one.GetClassName() in self.nodeTypes and all(one.GetAttribute(name) for name in self._attributes)
        ]
        if node not in nodes:
            node = nodes[0] if nodes and not self.noneEnabled else None
        self._box.clear()
        self._box.addItem(node.GetName() if node else "None")
        if node is not self._current:
            self._current = node
            self.currentNodeChanged.emit(node)


class qMRMLSegmentEditorWidget(QtWidgets.QWidget):
    """It has no tools. As the real one does, it keeps its state in a parameter node that must be set first."""

    segmentationNodeSelectorVisible = _stored(bool, "segmentationNodeSelectorVisible", True)
    sourceVolumeNodeSelectorVisible = _stored(bool, "sourceVolumeNodeSelectorVisible", True)
    switchToSegmentationsButtonVisible = _stored(bool, "switchToSegmentationsButtonVisible", True)
    specifyGeometryButtonVisible = _stored(bool, "specifyGeometryButtonVisible", True)
    autoShowSourceVolumeNode = _stored(bool, "autoShowSourceVolumeNode", True)
    undoEnabled = _stored(bool, "undoEnabled", True)
    maximumNumberOfUndoStates = _stored(int, "maximumNumberOfUndoStates", 10)
    _settings = None

    def setMRMLScene(self, scene):
        assert isinstance(scene, vtk.vtkObject)

    def setMRMLSegmentEditorNode(self, node):
        self._settings = node

    def segmentationNode(self):
        return self._settings.GetSegmentationNode()

    def setSegmentationNode(self, node):
        self._settings.SetAndObserveSegmentationNode(node)

    def setSourceVolumeNode(self, node):
        self._settings.SetAndObserveSourceVolumeNode(node)

    def setCurrentSegmentID(self, identifier):
        self._settings.SetSelectedSegmentID(identifier)

    def setActiveEffect(self, effect):
        assert effect is None

    def removeViewObservations(self):
        """There are no views here."""
