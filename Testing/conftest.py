import os

# Before the libraries load: two test processes with a thread each finish sooner than with two that wait on each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import shutil
from pathlib import Path

import pytest
import SimpleITK as sitk

from slenderseg import api
from slenderseg.cartilage.phantom import make_phantom
from slenderseg.cli.main import main


@pytest.fixture(scope="session")
def phantom():
    return make_phantom()


@pytest.fixture(scope="session")
def phantom_files(phantom, tmp_path_factory):
    """The paths of its CT and its true labels."""
    folder = tmp_path_factory.mktemp("phantom")
    for name, image in (("ct.nrrd", phantom.ct), ("labels.nrrd", phantom.labels)):
        sitk.WriteImage(image, str(folder / name))
    return folder / "ct.nrrd", folder / "labels.nrrd"


@pytest.fixture(scope="session")
def measured_phantom(phantom_files, tmp_path_factory):
    return api.measure(*phantom_files, tmp_path_factory.mktemp("measured"))


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").glob("*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    """A file of each format, as an earlier release wrote it."""
    shutil.unpack_archive(request.param, tmp_path / "stored")
    return tmp_path / "stored"


@pytest.fixture
def command(capfd):
    """Runs the command line and gives its exit code, output and errors, native ones included."""

    def run(*arguments):
        capfd.readouterr()
        return main([str(argument) for argument in arguments]), *capfd.readouterr()

    return run
