import sys
import tempfile

import pytest
import shiboken6
import slicer

from host import application
from host.user import User
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.scene.volumes import add_volume


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Where the module's temporary files go."""
    folder = tmp_path / "temp ü 胸"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def module():
    return "CostalCartilageSeg"


@pytest.fixture
def user(module, temporary, tmp_path, monkeypatch):
    """Qt only prints what a slot raises, so that is collected and fails the test."""
    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda _kind, error, _trace: raised.append(error))
    user = User(application.start(tmp_path / "cache"), module)
    yield user
    user.widget.exit()
    user.widget.cleanup()
    shiboken6.delete(user.window)
    if raised:
        raise raised[0]
    assert user.dialogs.errors == []
    assert not list(temporary.glob("slenderseg*"))


@pytest.fixture
def volume(user, phantom):
    return add_volume(slicer.mrmlScene, phantom.ct, "Doe^Jane 123456")


@pytest.fixture
def show(user, volume):
    """Puts labels in the panel, as if the model had given them."""
    from CostalCartilageSegLib.case import Case

    def show(labels):
        user.panel.context.show_case(Case.create(volume, Segmentation(labels)))
        user.wait()
        return user.case

    return show
