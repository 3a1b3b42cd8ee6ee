"""The tutorials' pictures. From Testing: python -m host.screenshots CT ../Resources/Screenshots"""

import sys
import tempfile
from pathlib import Path

import slicer
from PIL import Image
from PySide6.QtTest import QTest

from host import application, rendering
from host.pythonqt import unwrap
from host.user import User
from slenderseg.cartilage.views import write_text
from slenderseg.io.volumes import case_name, read_ct
from slenderseg.scene.volumes import add_volume


def cartilage(ct, folder, cache):
    user = User(application.start(cache))
    add_volume(slicer.mrmlScene, read_ct(ct), case_name(ct))
    user.click("segmentButton")
    user.wait_for_job()
    user.choose("R6")
    user.click("reviewedButton")
    user.window.resize(530, 1650)
    user.choose("R7")
    QTest.qWait(300)
    for name in ("segment", "review", "correct", "export"):
        unwrap(getattr(user.ui, f"{name}Section")).grab().save(str(folder / f"{name}.png"))

    page = Image.new("RGB", (1200, 640))
    page.paste(rendering.front_view(slicer.mrmlScene, (720, 640)))
    for row, logic in enumerate((slicer.host_logics[-3], slicer.host_logics[-1])):
        page.paste(rendering.slice_view(logic, (476, 318), 260), (724, 322 * row))
    for left, right, top in ((10, 710, 6), (734, 1190, 6), (734, 1190, 328)):
        write_text(page, (left, top), "R", 26, "white")
        write_text(page, (right, top), "L", 26, "white", "ra")
    page.save(folder / "views.png")

    user.ask_for_ear("Nagata", "left", 48, 26, 70)
    user.click("planButton")
    user.window.resize(530, 2200)
    QTest.qWait(300)
    unwrap(user.ui.planSection).grab().save(str(folder / "plan.png"))
    view = rendering.front_view(slicer.mrmlScene, (720, 640))
    write_text(view, (10, 6), "R", 26, "white")
    write_text(view, (710, 6), "L", 26, "white", "ra")
    view.save(folder / "plan-view.png")
    user.widget.cleanup()


def nerves(folder, cache):
    """Of simulated frames, since the real ones may not be shown."""
    user = User(application.start(cache), "CornealNerveSeg")
    user.click("sampleButton", cache)
    user.click("segmentButton")
    user.wait_for_job()
    user.ui.framesEdit.text, user.ui.outputEdit.text = "simulated frames", "simulated results"
    user.window.resize(530, 860)
    QTest.qWait(300)
    user.window.grab().save(str(cache / "panel.png"))
    panel = Image.open(cache / "panel.png")
    page = Image.new("RGB", (panel.width + panel.height, panel.height))
    page.paste(panel)
    page.paste(
        rendering.slice_view(slicer.host_logics[-3], (panel.height,) * 2, 384, with_curves=True), (panel.width, 0)
    )
    page.save(folder / "nerves.png")
    user.widget.cleanup()


if __name__ == "__main__":
    sys.path[:0] = [str(Path(__file__).parents[2] / name) for name in ("CostalCartilageSeg", "CornealNerveSeg")]
    with tempfile.TemporaryDirectory() as temporary:
        nerves(Path(sys.argv[2]), Path(temporary))
        cartilage(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary))
