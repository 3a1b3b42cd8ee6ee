import ast
import re
import shutil
import subprocess
import sys

import pytest

from slenderseg.requirements import FOR_INFERENCE, FOR_PLANNING, FOR_TRAINING
from support.data import ROOT

MODULES, PACKAGE = (ROOT / "CostalCartilageSeg", ROOT / "CornealNerveSeg"), ROOT / "Lib" / "slenderseg"

# Opens the panel in a Python that has only what a fresh Slicer bundles, and then runs the worker.
FRESH_SLICER = """
import sys, time
testing, cache, *modules = sys.argv[1:]
sys.path[:] = [*modules, testing, *(path for path in sys.path if not path.endswith("Lib"))]
sys.modules.update(dict.fromkeys(["torch", "safetensors", "skimage", "lightning", "monai"]))
from host import application
dialogs = application.start(cache)
import CostalCartilageSeg, slenderseg
from host.user import User
from slenderseg.scene.worker import Job
User(dialogs, "CornealNerveSeg")
user = User(dialogs)
user.click("phantomButton")
job = Job(user.logic.worker)
job.start(["-c", "import slenderseg; print(slenderseg.__file__)"], ["-m", "slenderseg", "doctor"])
while job.is_running():
    time.sleep(0.1)
job.close()
print(slenderseg.__file__, job.log[0], sep="\\n")
"""


def listed_in_cmake(folder):
    return set(re.findall(r"^    (\S+)$", (folder / "CMakeLists.txt").read_text(), re.MULTILINE))


@pytest.mark.parametrize("folder", [*MODULES, PACKAGE], ids=lambda path: path.name)
def test_cmake_lists_every_file(folder):
    files = {path for path in folder.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts}
    assert listed_in_cmake(folder) == {path.relative_to(folder).as_posix() for path in files} - {"CMakeLists.txt"}


@pytest.mark.parametrize("folder", MODULES, ids=lambda path: path.name)
def test_drag_and_drop_recognises_the_module(folder):
    assert [path.stem for path in folder.glob("*.py")] == [folder.name]
    tree = ast.parse((folder / f"{folder.name}.py").read_text(encoding="ascii"))
    bases = {node.name: ast.unparse(node.bases[0]) for node in tree.body if isinstance(node, ast.ClassDef)}
    assert bases[folder.name] == "ScriptedLoadableModule"


def test_slicer_and_pip_agree_on_the_packages():
    text = (ROOT / "pyproject.toml").read_text()
    for key, names in (("dependencies", FOR_INFERENCE + FOR_PLANNING), ("train", FOR_TRAINING)):
        assert set(re.findall(r'"([\w-]+)', re.search(rf"^{key} = \[(.*?)\]", text, re.M | re.S)[1])) == set(names)


@pytest.mark.parametrize("layout", ["checkout", "installed"])
def test_the_panels_open_with_only_what_slicer_bundles(layout, tmp_path):
    modules, package = MODULES, PACKAGE
    if layout == "installed":
        modules, package = [tmp_path / "qt scripted ü"] * 2, tmp_path / "qt scripted ü" / "slenderseg"
        for source, target in zip((*MODULES, PACKAGE), (*modules, package), strict=True):
            for name in listed_in_cmake(source):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source / name, target / name)
    arguments = [sys.executable, "-c", FRESH_SLICER, ROOT / "Testing", tmp_path / "cache", *modules]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-2:] == [str(package / "__init__.py")] * 2
