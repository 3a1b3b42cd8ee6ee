import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
import SimpleITK as sitk

from slenderseg import api
from slenderseg.harvest.technique_files import SHIPPED
from slenderseg.io.geometry import like
from support.cages import cage
from support.dicom_series import write_series

EAR = ("--technique", "nagata", "--ear", "left", "--ear-height", 48, "--ear-width", 26)
HOSTILE = "<script>alert(1)</script>&amp;"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))

    def handle_data(self, text):
        self.text += text + " "

    def with_id(self, identifier):
        return next(attributes for _, attributes in self.tags if attributes.get("id") == identifier)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cage ü")
    for name, image in zip(("ct.nrrd", "labels.nrrd"), cage(), strict=True):
        sitk.WriteImage(image, str(folder / name))
    return folder / "ct.nrrd", folder / "labels.nrrd"


def closed_triangles(path):
    """Each edge is walked once in each direction."""
    triangles = np.frombuffer(path.read_bytes(), [("", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")], offset=84)
    corners = np.unique(triangles["corners"].reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
    edges = [tuple(edge) for edge in np.stack([corners, np.roll(corners, 1, axis=1)], -1).reshape(-1, 2).tolist()]
    assert len(edges) == len(set(edges))
    assert set(edges) == {edge[::-1] for edge in edges}
    return triangles["corners"].astype(float)


def test_what_goes_to_theatre(command, files, tmp_path):
    headers = {"PatientID": HOSTILE, "StudyDate": "20240309", "PatientAge": "009Y"}
    write_series(sitk.ReadImage(str(files[0])), tmp_path / "<b>ct", **headers)
    (tmp_path / "mine.json").write_text(SHIPPED["nagata"].read_text().replace("Nagata", "<i>Mine</title>"))
    arguments = (*EAR, "--helix", 70, "--technique", tmp_path / "mine.json")
    status, output, errors = command("plan", tmp_path / "<b>ct", files[1], "-o", tmp_path / "plan", *arguments)
    assert (status, errors) == (0, "")
    assert "LEFT ear, from the patient's LEFT chest" in output

    record = json.loads((tmp_path / "plan" / "plan.json").read_text())
    assert (record["feasible"], record["verdict"]) == (True, "fits")
    assert {cut["cartilage"] for cut in record["cuts"]} == {"L6", "L7", "L8", "L9"}
    assert record["patient"] == {"id": HOSTILE, "scan_date": "2024-03-09", "age_years": 9}
    grafts = {one["name"]: closed_triangles(tmp_path / "plan" / one["stl"]) for one in record["pieces"]}
    assert all("left" in one["stl"] for one in record["pieces"])
    assert np.ptp(grafts["helix"].reshape(-1, 3), axis=0) == pytest.approx((70, 8, 10), abs=1)
    assert np.linalg.det(grafts["helix"]).sum() / 6 == pytest.approx(70 * np.pi * 5 * 4, rel=0.06)

    page = Page(tmp_path / "plan" / "plan.html")
    for words in (HOSTILE, "<b>ct", "<i>Mine</title>", "2024-03-09", "Not reviewed", "pleura", "The patient is 9"):
        assert words in page.text
    assert not {name for name, _ in page.tags} & {"script", "i", "link"}
    assert all(attributes["src"].startswith("data:") for _, attributes in page.tags if "src" in attributes)
    template = next(attributes for _, attributes in page.tags if attributes.get("class") == "template")
    assert template["viewbox"] == f"0 0 {template['width'][:-2]} {template['height'][:-2]}"
    outline = np.array(re.split("[ ,]", page.with_id("base-outline")["points"]), float).reshape(-1, 2)
    assert (*np.ptp(outline, axis=0), float(page.with_id("bar")["width"])) == pytest.approx((23, 45, 50), abs=0.05)


def test_grafts_of_a_curved_chest_are_watertight_and_a_new_plan_replaces_them(phantom_files, tmp_path):
    (tmp_path / "mine.stl").write_text("")
    api.plan(*phantom_files, tmp_path, technique="firmin", ear="right", ear_height_mm=48, ear_width_mm=26)
    assert len([closed_triangles(path) for path in tmp_path.glob("right-ear*.stl")]) == 6
    api.plan(*phantom_files, tmp_path, technique="rhinoplasty", grafts=["30x5x2"], donor_side="left")
    (graft,) = set(tmp_path.glob("*.stl")) - {tmp_path / "mine.stl"}
    assert np.linalg.det(closed_triangles(graft)).sum() / 6 == pytest.approx(300, rel=0.01)
    assert (tmp_path / "mine.stl").exists()


@pytest.mark.parametrize("technique", [EAR, ("--technique", "rhinoplasty")], ids=["ear", "nose"])
def test_no_cartilage_at_all_is_an_answer(command, files, tmp_path, technique):
    sitk.WriteImage(sitk.ReadImage(str(files[1])) * 0, str(tmp_path / "empty.nrrd"))
    assert command("plan", files[0], tmp_path / "empty.nrrd", "-o", tmp_path, *technique)[0] == 0
    record = json.loads((tmp_path / "plan.json").read_text())
    assert (record["feasible"], record["cuts"]) == (False, [])


def test_thick_slices_stand_next_to_the_verdict(files, tmp_path):
    for path in files:
        sitk.WriteImage(sitk.ReadImage(str(path))[:, :, ::3], str(tmp_path / path.name))
    result = api.plan(tmp_path / "ct.nrrd", tmp_path / "labels.nrrd", tmp_path, technique="rhinoplasty")
    assert any("3 mm apart" in text for text in result.cautions)


def test_thick_slices_stand_there_on_a_finer_grid_too(files, tmp_path):
    ct = sitk.ReadImage(str(files[0]))
    hu = sitk.GetArrayFromImage(ct)
    noise = np.random.default_rng(0).integers(-20, 20, hu.shape, np.int16)[np.arange(len(hu)) // 4]
    sitk.WriteImage(like(hu + noise, ct), str(tmp_path / "ct.nrrd"))
    result = api.plan(tmp_path / "ct.nrrd", files[1], tmp_path, technique="rhinoplasty")
    assert any("about 4 mm thick" in text for text in result.cautions)


def test_a_plan_is_marked_when_its_segmentation_changes(files, tmp_path):
    def state():
        is_hidden = "hidden" in Page(tmp_path / "plan" / "plan.html").with_id("out-of-date")
        return json.loads((tmp_path / "plan" / "plan.json").read_text())["out_of_date"], not is_hidden

    api.plan(*files, tmp_path / "plan", technique="rhinoplasty")
    api.measure(*files, tmp_path)
    assert state() == (False, False)
    sitk.WriteImage(cage(L7={"length": 90})[1], str(tmp_path / "edited.nrrd"))
    assert "out of date" in api.measure(files[0], tmp_path / "edited.nrrd", tmp_path).warnings[-1]
    assert state() == (True, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((*EAR, "--ear-height", 0), "height is 0 mm"),
        ((*EAR, "--ear-width", -3), "width is -3 mm"),
        ((*EAR, "--helix", "nan"), "helix is nan"),
        ((*EAR, "--age", 0), "age is 0"),
        ((*EAR, "--ear-width", 60), "swapped"),
        (EAR[:2] + EAR[4:], "needs the ear"),
        ((*EAR, "--technique", "rhinoplasty"), "builds a nose"),
        ((*EAR, "--technique", "nagato"), "Give nagata, brent"),
        (("--technique", "rhinoplasty", "--graft", "40x0x2"), "is 0 mm"),
        (("--technique", "rhinoplasty", "--graft", "7x35x3"), "length first"),
        (("--technique", "rhinoplasty", "--graft", "40x8"), "length x width x thickness"),
    ],
)
def test_a_bad_request_gets_one_message(command, files, tmp_path, arguments, words):
    status, _, errors = command("plan", *files, "-o", tmp_path / "plan", *arguments)
    assert (status, errors.count("\n"), (tmp_path / "plan").exists()) == (2, 1, False)
    assert words in errors


@pytest.mark.parametrize(("shift", "spacing"), [(300, 1), (0.4, 1), (0, 0.98)])
def test_a_segmentation_of_another_scan_is_refused(command, files, tmp_path, shift, spacing):
    labels = sitk.ReadImage(str(files[1]))
    labels.SetOrigin((np.array(labels.GetOrigin()) + shift).tolist())
    labels.SetSpacing([spacing] * 3)
    sitk.WriteImage(labels, str(tmp_path / "other.nrrd"))
    status, _, errors = command("plan", files[0], tmp_path / "other.nrrd", "-o", tmp_path / "plan", *EAR)
    assert (status, (tmp_path / "plan").exists()) == (2, False)
    assert "scan" in errors


def test_a_cropped_and_reordered_segmentation_is_taken_and_one_on_air_is_doubted(files, tmp_path):
    labels, ct = (sitk.ReadImage(str(path)) for path in files[::-1])
    sitk.WriteImage(sitk.DICOMOrient(labels[9:-9, 9:-9, 3:], "SRA"), str(tmp_path / "cropped.nrrd"))
    sitk.WriteImage(ct * 0 - 1000, str(tmp_path / "air.nrrd"))
    for scan, is_doubted in ((files[0], False), (tmp_path / "air.nrrd", True)):
        result = api.plan(scan, tmp_path / "cropped.nrrd", tmp_path, technique="rhinoplasty")
        assert result.feasible
        assert any("another scan" in text for text in result.cautions) == is_doubted
