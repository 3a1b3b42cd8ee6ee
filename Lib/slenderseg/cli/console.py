"""What the commands share: options and printing."""

import sys
from argparse import ArgumentParser
from pathlib import Path

from slenderseg.api import CartilageResult
from slenderseg.progress import PROGRESS_PREFIX

BAD_INPUT = 2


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


def print_progress(step: str, share: float) -> None:
    print(f"{PROGRESS_PREFIX}{share:.2f} {step}", file=sys.stderr, flush=True)


def show_progress(step: str, share: float) -> None:
    if sys.stderr.isatty():
        print(f"{share:4.0%} {step:<40}", end="\r", file=sys.stderr, flush=True)


def complain(message: str) -> None:
    clear_progress()
    print(f"slenderseg: {message}", file=sys.stderr)


def report(result: CartilageResult) -> None:
    clear_progress()
    found = sum(cartilage.volume_ml is not None for cartilage in result.cartilages.values())
    print(f"{found} of {len(result.cartilages)} cartilages; see {result.folder / 'overview.png'}")
    for warning in result.warnings:
        print(f"  Warning: {warning}")


def clear_progress() -> None:
    if sys.stderr.isatty():
        print(" " * 45, end="\r", file=sys.stderr, flush=True)
