"""Grow every tracing into labels: OUTPUT/train and OUTPUT/test, a subfolder a case, each with its CT."""

import argparse
import csv
import shutil
from pathlib import Path

from slenderseg import api

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path, help="holds <case>.nii.gz, or a DICOM folder <case>, for each of scans.csv")
    parser.add_argument("output", type=Path)
    parser.add_argument("--split", choices=["train", "test"], help="only this one")
    options = parser.parse_args()
    for row in csv.DictReader((HERE / "scans.csv").read_text(encoding="utf-8").splitlines()):
        if options.split not in (None, row["split"]):
            continue
        case, folder = row["case"], options.output / row["split"] / row["case"]
        scan = options.scans / (case if (options.scans / case).is_dir() else f"{case}.nii.gz")
        api.grow(scan, HERE.parent / "Tracings" / f"{case}.mrk.json", folder)
        if scan.is_dir():
            shutil.copytree(scan, folder / "ct", copy_function=shutil.copyfile, dirs_exist_ok=True)
        else:
            shutil.copyfile(scan, folder / "ct.nii.gz")
        print(folder / "overview.png")


if __name__ == "__main__":
    main()
