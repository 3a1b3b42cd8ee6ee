"""PySide6 made to behave as PythonQt does, and to refuse what it refuses."""

import inspect
import types

from PySide6 import QtCore, QtGui, QtWidgets

_CLASSES = ("QApplication", "QBrush", "QByteArray", "QColor", "QFileDialog", "QLabel", "QPixmap", "QTableWidgetItem")
_CLASSES += ("QTimer", "Qt")
_OVERRIDABLE = ("mousePressEvent",)


def unwrap(value):
    return value.__dict__["_real"] if isinstance(value, Wrapped) else value


def wrap(value):
    if isinstance(value, list):
        return [wrap(item) for item in value]
    if isinstance(value, QtCore.QObject | QtCore.QEvent | QtCore.QPoint):
        wrapped = object.__new__(Wrapped)
        wrapped.__dict__["_real"] = value
        return wrapped
    return value


def _has_property(real, name):
    if isinstance(real, QtCore.QTimer) and name == "singleShot":
        # PythonQt hides this one property, in favour of the static method.
        return False
    return isinstance(real, QtCore.QObject) and real.metaObject().indexOfProperty(name) >= 0


def _positional_only(method):
    return lambda *arguments: wrap(method(*map(unwrap, arguments)))


def _with_fitting_arguments(receiver):
    """A receiver gets as many of a signal's arguments as it has parameters, those with defaults too."""
    count = len(inspect.signature(receiver).parameters)
    return lambda *arguments: receiver(*wrap(list(arguments[:count])))


class Wrapped:
    """A property hides the method of its name, and only an instance of a Python subclass takes new attributes."""

    _real_class = None

    def __init__(self, *arguments):
        overrides = {
            name: lambda _real, event, name=name: getattr(self, name)(wrap(event))
            for name in _OVERRIDABLE
            if hasattr(type(self), name)
        }
        real_class = type("Overriding", (self._real_class,), overrides) if overrides else self._real_class
        self.__dict__["_real"] = real_class(*map(unwrap, arguments))

    def __getattr__(self, name):
        real = unwrap(self)
        if name == "name" or _has_property(real, name):
            return wrap(real.property("objectName" if name == "name" else name))
        if name.startswith("_") or not inspect.isroutine(member := getattr(real, name)):
            raise AttributeError(f"{type(real).__name__} has no attribute named {name!r}")
        return _positional_only(member)

    def __setattr__(self, name, value):
        real = unwrap(self)
        if _has_property(real, name):
            if not real.setProperty(name, unwrap(value)):
                raise AttributeError(f"the property {name!r} does not take {value!r}")
        elif type(self).__module__ == __name__:
            raise AttributeError(f"{name!r} does not exist on {type(real).__name__}, and cannot be created")
        else:
            self.__dict__[name] = value

    def connect(self, signature, receiver):
        real, name = unwrap(self), signature.partition("(")[0]
        known = getattr(real, "SIGNATURES", ())
        if signature not in known and real.metaObject().indexOfSignal(signature) < 0:
            raise ValueError(f"{type(real).__name__} has no signal {signature}")
        call, count = _with_fitting_arguments(receiver), 0 if signature.endswith("()") else signature.count(",") + 1
        getattr(real, name).connect((lambda: call()) if count == 0 else (lambda value: call(value)))


class _Statics(type):
    def __getattr__(cls, name):
        if name.startswith("_") or name in _OVERRIDABLE:
            raise AttributeError(name)
        member = getattr(cls._real_class, name)
        return _positional_only(member) if inspect.isroutine(member) else member


def wrapped_class(real_class):
    return _Statics(real_class.__name__, (Wrapped,), {"_real_class": real_class, "__module__": __name__})


def qt_module():
    module = types.ModuleType("qt")
    for name in _CLASSES:
        real = next(getattr(source, name) for source in (QtCore, QtGui, QtWidgets) if hasattr(source, name))
        setattr(module, name, real if name == "Qt" else wrapped_class(real))
    return module
