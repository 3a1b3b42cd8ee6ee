"""Each failure leaves a usable panel, a clear message, no process and no temporary CT."""

import os
import sys
import time
from pathlib import Path

import pytest
import slicer

from slenderseg.scene import installation
from slenderseg.scene.worker import Worker, remove_abandoned_folders

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="processes are looked up in /proc")

# Like PythonSlicer, it starts the process that does the work. That one never ends by itself.
LAUNCHER = """
import os, subprocess, sys
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print("pids", os.getpid(), child.pid, "\\nprogress: 0.35 Segmenting", flush=True)
"""


def use_worker(user, script):
    user.logic.worker = Worker([sys.executable, "-c", script])


def start_endless_run(user, temporary):
    use_worker(user, LAUNCHER + "child.wait()")
    user.click("segmentButton")
    user.wait(lambda: user.ui.progressBar.value == 35)
    assert (user.ui.statusLabel.text, user.ui.segmentButton.enabled) == ("Segmenting...", False)
    assert list(temporary.glob("*/CT.nrrd"))


def is_alive(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def assert_clean(user, temporary, message):
    user.wait_for_job()
    pids = [
        pid for line in user.ui.logText.plainText.splitlines() if line.startswith("pids") for pid in line.split()[1:]
    ]
    user.wait(lambda: not any(map(is_alive, pids)), seconds=30)
    assert message in user.ui.statusLabel.text
    assert (user.ui.segmentButton.enabled, user.ui.cancelButton.visible) == (True, False)
    assert not list(temporary.iterdir())
    assert not slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode")


def test_cancel(user, volume, temporary):
    start_endless_run(user, temporary)
    user.click("cancelButton")
    assert_clean(user, temporary, "Cancelled")


def test_a_worker_that_crashes(user, volume, temporary):
    use_worker(
        user,
        LAUNCHER + "sys.stdout.buffer.write('<b>größe</b> '.encode() + b'\\xff'); sys.stdout.flush(); os._exit(139)",
    )
    user.click("segmentButton")
    assert_clean(user, temporary, "stopped with code 139")
    assert "&lt;b&gt;größe" in user.dialogs.errors.pop()


def test_a_worker_that_cannot_start(user, volume, temporary):
    user.logic.worker = Worker([str(temporary / "no python")])
    user.click("segmentButton")
    assert_clean(user, temporary, "could not be started")
    assert user.dialogs.errors.pop()


def test_a_refusal_is_shown_in_the_workers_words(user, volume, temporary, tmp_path):
    user.click("modelButton", tmp_path / "gone.safetensors")
    user.click("segmentButton")
    assert_clean(user, temporary, "cannot be read as a cartilage model")
    assert user.dialogs.errors.pop()


def test_no_volume_chosen(user, temporary):
    user.click("segmentButton")
    assert_clean(user, temporary, "No CT is chosen")
    assert user.dialogs.errors.pop()


def test_the_volume_deleted_in_mid_run(user, volume, temporary):
    start_endless_run(user, temporary)
    slicer.mrmlScene.RemoveNode(volume)
    assert_clean(user, temporary, "removed from the scene")
    assert user.dialogs.errors.pop()


def test_the_scene_closed_in_mid_run(user, volume, temporary):
    start_endless_run(user, temporary)
    slicer.mrmlScene.Clear()
    assert_clean(user, temporary, "scene was closed")


@pytest.fixture
def without_torch(monkeypatch):
    real = installation.installed_version
    monkeypatch.setattr(installation, "installed_version", lambda name: None if name == "torch" else real(name))


def test_nothing_is_installed_without_consent(user, volume, temporary, without_torch):
    use_worker(user, "print('pip ran')")
    user.click("segmentButton", False)
    assert_clean(user, temporary, "Nothing was installed")
    assert user.ui.logText.plainText == ""


def test_a_failed_install_shows_pips_reason(user, volume, temporary, without_torch):
    use_worker(user, LAUNCHER + "sys.exit('ERROR: ProxyError: cannot connect')")
    user.click("segmentButton", True)
    assert_clean(user, temporary, "could not be installed")
    assert "ProxyError" in user.dialogs.errors.pop()


def test_an_install_pins_what_slicer_bundles_is_checked_and_leads_to_the_run(user, volume, temporary, without_torch):
    script = """
import sys
print("ran", *sys.argv[2:4])
if "--constraint" in sys.argv: print(open(sys.argv[sys.argv.index("--constraint") + 1]).read())
sys.exit("cartilage" in sys.argv)
"""
    use_worker(user, script)
    user.click("segmentButton", True)
    user.wait(lambda: user.dialogs.errors)
    log = user.ui.logText.plainText
    assert [line[4:] for line in log.splitlines() if line.startswith("ran")] == [
        *("pip install", "light_the_torch install", "slenderseg doctor", "slenderseg cartilage")
    ]
    assert log.count(f"numpy=={installation.installed_version('numpy')}") == 2
    user.dialogs.errors.clear()


def test_what_a_crashed_slicer_left_is_removed(temporary):
    for name, age_s in (("slenderseg-job-old", 3600), ("slenderseg-job-live", 1), ("other", 3600)):
        (temporary / name).mkdir()
        os.utime(temporary / name, (time.time() - age_s,) * 2)
    remove_abandoned_folders()
    assert {path.name for path in temporary.iterdir()} == {"slenderseg-job-live", "other"}
