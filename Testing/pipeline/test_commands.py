import csv
import hashlib
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from slenderseg import api
from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import NAMES
from slenderseg.io.geometry import upright
from slenderseg.networks import cartilage_inference
from slenderseg.networks.model_file import DEFAULT_CARTILAGE_MODEL

OUTPUTS = {"cartilage.seg.nrrd", "centerlines.mrk.json", "measurements.csv", "result.json", "overview.png"}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return api.demo(tmp_path_factory.mktemp("demo ü"), device="cpu")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_demo_finds_the_phantoms_cartilages(demo, phantom):
    assert set(contents(demo.folder)) == OUTPUTS | {"phantom.nrrd", "phantom-labels.nrrd"}
    assert api.evaluate("cartilage", demo.folder, demo.folder / "phantom-labels.nrrd").mean_dsc > 0.85
    for name, cartilage in demo.cartilages.items():
        assert cartilage.length_mm == pytest.approx(curves.length(phantom.lines_mm[name]), abs=6), name


def test_the_table_and_the_record(demo):
    header, *rows = csv.reader((demo.folder / "measurements.csv").read_text().splitlines())
    assert ",".join(header[:8]) == "cartilage,status,length_mm,width_mm,thickness_mm,volume_ml,mean_hu,calcified_pct"
    assert tuple(row[0] for row in rows) == NAMES
    record = json.loads((demo.folder / "result.json").read_text())
    assert record["model_sha256"] == hashlib.sha256(DEFAULT_CARTILAGE_MODEL.read_bytes()).hexdigest()
    assert (record["format_version"], record["device"]) == (1, "cpu")
    assert record["timings_s"]["segmenting"] > 0
    assert record["cartilages"]["R7"]["length_mm"] == float(rows[16][2])


def test_measuring_a_result_gives_it_again(command, demo, tmp_path):
    assert command("measure", demo.folder / "phantom.nrrd", demo.folder / "cartilage.seg.nrrd", "-o", tmp_path)[0] == 0
    for name in ("measurements.csv", "centerlines.mrk.json", "cartilage.seg.nrrd"):
        assert (tmp_path / name).read_bytes() == (demo.folder / name).read_bytes()


def test_several_cts_get_a_subfolder_each_and_a_bad_one_stops_no_other(command, demo, phantom, tmp_path):
    turned = sitk.DICOMOrient(phantom.ct, "IRA")
    sitk.WriteImage(turned, str(tmp_path / "turned.mha"))
    status, _, errors = command("cartilage", tmp_path / "gone.nrrd", tmp_path / "turned.mha", "-o", tmp_path / "out")
    assert (status, len(errors.splitlines())) == (2, 1)
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {"turned", "cohort.csv", "failures.csv"}
    labels = sitk.ReadImage(str(tmp_path / "out" / "turned" / "cartilage.seg.nrrd"))
    assert (labels.GetSize(), labels.GetDirection()) == (turned.GetSize(), turned.GetDirection())
    if not torch.cuda.is_available():
        plain = sitk.ReadImage(str(demo.folder / "cartilage.seg.nrrd"))
        np.testing.assert_array_equal(sitk.GetArrayFromImage(upright(labels)), sitk.GetArrayFromImage(plain))


def test_a_box_that_is_too_small_cuts_no_cartilage_short(demo, monkeypatch, tmp_path):
    locate = cartilage_inference.locate
    monkeypatch.setattr(cartilage_inference, "locate", lambda *a: locate(*a) + torch.tensor([[0, 0, 45], [0, 0, 0]]))
    result = api.cartilage(demo.folder / "phantom.nrrd", tmp_path, device="cpu")
    assert result.cartilages["L10"].length_mm == pytest.approx(demo.cartilages["L10"].length_mm, abs=4)


def test_a_volume_of_air_is_refused(command, tmp_path):
    sitk.WriteImage(sitk.Image([100] * 3, sitk.sitkInt16) - 1000, str(tmp_path / "air.nrrd"))
    status, _, errors = command("cartilage", tmp_path / "air.nrrd", "-o", tmp_path / "out")
    assert (status, (tmp_path / "out").exists()) == (2, False)
    assert "No costal cartilage was found" in errors


def test_an_empty_segmentation_gives_twenty_empty_rows(phantom, phantom_files, tmp_path):
    sitk.WriteImage(phantom.labels * 0, str(tmp_path / "empty.nrrd"))
    api.measure(phantom_files[0], tmp_path / "empty.nrrd", tmp_path / "out")
    rows = list(csv.reader((tmp_path / "out" / "measurements.csv").read_text().splitlines()))[1:]
    assert [row[1:8] for row in rows] == [["absent", *[""] * 6]] * 20


def test_corrections_are_never_overwritten(command, measured_phantom, phantom_files, tmp_path):
    folder = shutil.copytree(measured_phantom.folder, tmp_path / "out")
    assert command("measure", *phantom_files, "-o", folder)[0] == 0
    path = folder / "cartilage.seg.nrrd"
    path.write_bytes(corrected := path.read_bytes().replace(b"notstarted", b"completed"))
    assert command("measure", phantom_files[0], path, "-o", folder)[0] == 0
    status, _, errors = command("cartilage", phantom_files[0], "-o", folder)
    assert (status, path.read_bytes()) == (2, corrected)
    assert "may hold corrections" in errors


def test_measuring_loads_no_torch(phantom_files, tmp_path):
    script = "import sys; from slenderseg import api; api.measure(*sys.argv[1:]); exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, *phantom_files, tmp_path]).returncode == 0


def test_doctor_passes_here_and_fails_without_the_model(command, monkeypatch, tmp_path):
    status, output, _ = command("doctor")
    assert status == 0
    assert torch.__version__.partition("+")[0] in output
    monkeypatch.setattr("slenderseg.networks.model_file.DEFAULT_CARTILAGE_MODEL", tmp_path / "gone")
    status, output, _ = command("doctor")
    assert status == 1
    assert "cannot be loaded" in output
