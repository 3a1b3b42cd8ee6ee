"""What the commands share: options and printing."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from slenderseg.api import CartilageResult
from slenderseg.progress import PROGRESS_PREFIX
from slenderseg.ranks import launched_rank

BAD_INPUT = 2
_BAR_WIDTH, _LINE_WIDTH = 24, 78


def add_output(parser: ArgumentParser, metavar: str = "DIR") -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar, help="the folder to write into")


def add_ct(parser: ArgumentParser, count: str | None = None) -> None:
    parser.add_argument("ct", type=Path, nargs=count, metavar="CT", help="a DICOM folder, or a NIfTI, NRRD or MHA file")
    parser.add_argument("--series", metavar="UID", help="the series to use, where a DICOM folder holds several")


def add_segmentation(parser: ArgumentParser) -> None:
    parser.add_argument("segmentation", type=Path, metavar="SEGMENTATION", help="a .seg.nrrd, or labels of 1 to 20")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")


def add_model_options(parser: ArgumentParser) -> None:
    add_device(parser)
    parser.add_argument("--model", type=Path, metavar="FILE", help="a model.safetensors to use in place of the default")
    parser.add_argument("--progress", action="store_true", help="print a line for each step, for another program")


def add_alone(parser: ArgumentParser) -> None:
    parser.add_argument("--alone", action="store_true", help="do all the work here, even under torchrun or srun")


def add_dicom_seg(parser: ArgumentParser) -> None:
    parser.add_argument("--dicom-seg", action="store_true", help="also write cartilage.seg.dcm, for a DICOM series")


def shares_work(options: Namespace) -> bool:
    """Said aloud, since ranks that were given different inputs would each skip some."""
    if options.alone or (rank := launched_rank()).count == 1:
        return False
    print(f"Rank {rank.index} of {rank.count} does its share. Give every rank the same command, or else --alone.")
    return True


def print_progress(step: str, share: float) -> None:
    print(f"{PROGRESS_PREFIX}{share:.2f} {step}", file=sys.stderr, flush=True)


def show_progress(step: str, share: float) -> None:
    if sys.stderr.isatty():
        line = f"[{'#' * round(share * _BAR_WIDTH):<{_BAR_WIDTH}}] {share:4.0%} {step}"
        print(f"{line:<{_LINE_WIDTH}.{_LINE_WIDTH}}", end="\r", file=sys.stderr, flush=True)


def complain(message: str) -> None:
    clear_progress()
    print(f"slenderseg: {message}", file=sys.stderr)


def report(result: CartilageResult) -> None:
    report_scan(result.folder, result.found, result.warnings)


def report_scan(folder: Path, found: int, warnings: Sequence[str]) -> None:
    clear_progress()
    print(f"{found} of 20 cartilages; see {folder / 'overview.png'}")
    for warning in warnings:
        print(f"  Warning: {warning}")


def clear_progress() -> None:
    if sys.stderr.isatty():
        print(" " * _LINE_WIDTH, end="\r", file=sys.stderr, flush=True)
