"""The real scans, which lie beside the checkout where they are present at all."""

import csv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCANS = ROOT.parent / "shared" / "data" / "ct"
FRAMES = SCANS.with_name("ccm")
TRACINGS = ROOT / "Resources" / "Tracings"
SPLITS = {
    row["case"]: row["split"]
    for row in csv.DictReader((ROOT / "Resources" / "Training" / "scans.csv").read_text().splitlines())
}
TEST_CASES = [case for case, split in SPLITS.items() if split == "test"]

needs_scans = pytest.mark.skipif(not SCANS.is_dir(), reason="the real scans of ../shared/data/ct are not here")
needs_frames = pytest.mark.skipif(not FRAMES.is_dir(), reason="the real frames of ../shared/data/ccm are not here")


def scan_of(case, folder=SCANS):
    return folder / case if (folder / case).is_dir() else folder / f"{case}.nii.gz"
