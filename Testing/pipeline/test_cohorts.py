"""Many scans in one command. A threshold stands in for the network, which has its own tests."""

import csv
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from slenderseg import api, cartilage_runs
from slenderseg.cartilage.cohorts import NOT_DONE, subfolders
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.ranks import Rank, launched_rank
from support.dicom_series import write_series


def write_scan(path, length):
    """One bar of that length, where the left 7th would be."""
    hu = np.zeros((20, 20, 70), np.int16)
    hu[6:14, 7:13, 5 : 5 + length] = 110
    sitk.WriteImage(sitk.GetImageFromArray(hu), str(path))
    return path


class Threshold:
    def __init__(self):
        self.model, self.loads, self.scans = SimpleNamespace(sha256="first"), 0, 0

    def load(self, *_):
        self.loads += 1
        return self

    def __call__(self, ct):
        self.scans += 1
        return Segmentation((ct > 100) * 7), "cpu"


@pytest.fixture
def network(monkeypatch):
    network = Threshold()
    monkeypatch.setattr(cartilage_runs, "load_segmenter", network.load)
    return network


@pytest.fixture
def scans(tmp_path):
    return [write_scan(tmp_path / f"{name}.nrrd", length) for name, length in (("=a", 30), ("b", 40), ("c", 50))]


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def lengths(folder):
    return {row["scan"]: round(float(row["length_mm"])) for row in rows(folder / "cohort.csv") if row["length_mm"]}


def test_one_model_one_table_and_a_list_of_failures(command, network, scans, tmp_path):
    out, gone = tmp_path / "out", tmp_path / "gone.nrrd"
    status, output, errors = command("cartilage", gone, *scans, "-o", out)
    assert (status, errors.count("\n"), network.loads, "3 of 4 scans" in output) == (2, 1, 1, True)
    assert (lengths(out), len(rows(out / "cohort.csv"))) == ({"'=a": 30, "b": 40, "c": 50}, 60)
    assert [(row["scan"], "not there" in row["reason"]) for row in rows(out / "failures.csv")] == [("gone", True)]

    write_scan(gone, 20)
    assert command("cartilage", gone, *scans, "-o", out)[0] == 0
    assert (network.scans, lengths(out)["gone"], rows(out / "failures.csv")) == (4, 20, [])


def test_a_stopped_run_goes_on_and_nothing_stale_is_kept(network, scans, tmp_path):
    def stop_at_the_second(step, _share):
        if step == "Scan 2 of 3: Writing":
            raise KeyboardInterrupt

    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        api.cohort(scans, out, progress=stop_at_the_second)
    assert (list(lengths(out)), [row["reason"] for row in rows(out / "failures.csv")]) == (["'=a"], [NOT_DONE] * 2)

    def segmented_again():
        network.scans = 0
        api.cohort(scans, out)
        return network.scans

    assert [segmented_again(), segmented_again()] == [2, 0]
    write_scan(scans[1], 44)
    (out / "c" / "overview.png").unlink()
    assert (segmented_again(), lengths(out)["b"]) == (2, 44)
    network.model.sha256 = "second"
    assert segmented_again() == 3


def test_a_correction_reaches_the_table_but_never_another_scan(network, scans, tmp_path):
    out = tmp_path / "out"
    api.cohort(scans, out)
    image = sitk.ReadImage(str(path := out / "b" / "cartilage.seg.nrrd"))
    image[30:] = 0
    sitk.WriteImage(image, str(path))
    corrected = path.read_bytes()
    assert cartilage_runs.KEPT_CORRECTIONS in api.cohort(scans, out).scans[1].warnings
    assert (lengths(out)["b"], network.scans) == (25, 3)
    shutil.copyfile(scans[2], scans[1])
    assert "is of another scan" in api.cohort(scans, out).scans[1].failure
    assert ("b" in lengths(out), path.read_bytes()) == (False, corrected)


def test_slurms_tasks_share_the_scans_out(command, network, scans, tmp_path, monkeypatch):
    def task(index, *options):
        for name, value in {"PROCID": index, "STEP_NUM_TASKS": 2, "LOCALID": 0}.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        return command("cartilage", tmp_path / "gone.nrrd", *scans, *options)[0]

    assert (task(0, "-o", tmp_path / "out"), list(lengths(tmp_path / "out"))) == (0, ["b"])
    assert (task(1, "-o", tmp_path / "out"), len(lengths(tmp_path / "out")), network.scans) == (2, 3, 3)
    assert (task(1, "-o", tmp_path / "own", "--alone"), len(lengths(tmp_path / "own"))) == (2, 3)
    assert json.loads((tmp_path / "own" / "b" / "result.json").read_text())["model_sha256"] == "first"


def test_a_batch_script_is_one_rank_and_a_wrong_rank_is_refused(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    monkeypatch.setenv("SLURM_PROCID", "0")
    assert launched_rank() == Rank()
    monkeypatch.setenv("RANK", "2")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(api.InputError, match="rank 2 of 2"):
        launched_rank()


def test_equal_names_get_their_parent_folders():
    scans = [Path("/data/anna/ct.nii.gz"), Path("/data/ben/CT")]
    assert subfolders(scans, Path("out")) == [Path("out/anna_ct"), Path("out/ben_CT")]


def test_a_dicom_seg_is_written_on_request_and_never_outlives_its_result(command, network, scans, tmp_path):
    series, out = [tmp_path / "one", tmp_path / "two"], tmp_path / "out"
    for scan, folder in zip(scans, series, strict=False):
        write_series(sitk.ReadImage(str(scan)), folder)
    assert command("cartilage", *series, "-o", out)[0] == 0
    status, _, errors = command("cartilage", *series, scans[2], "-o", out, "--dicom-seg")
    assert (status, "c.nrrd is not DICOM" in errors) == (2, True)
    assert pydicom.dcmread(out / "two" / "cartilage.seg.dcm").pixel_array.sum() == 8 * 6 * 40
    output = command("measure", series[1], out / "two" / "cartilage.seg.nrrd", "-o", out / "two")[1]
    assert ("is removed" in output, (out / "two" / "cartilage.seg.dcm").exists()) == (True, False)
