"""Measure a corrected or foreign segmentation."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from slenderseg import api
from slenderseg.cli import console


def add_arguments(parser: ArgumentParser) -> None:
    console.add_ct(parser)
    parser.add_argument(
        "segmentation", type=Path, metavar="SEGMENTATION", help="a .seg.nrrd, or a label map of 1 to 20"
    )
    console.add_output(parser)


def run(options: Namespace) -> int:
    paths = options.ct, options.segmentation, options.output
    console.report(api.measure(*paths, series=options.series, progress=console.show_progress))
    return 0
