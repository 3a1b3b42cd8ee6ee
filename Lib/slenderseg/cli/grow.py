"""Grow cartilage labels from traced lines."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from slenderseg import api
from slenderseg.cli import console


def add_arguments(parser: ArgumentParser) -> None:
    console.add_ct(parser)
    parser.add_argument("tracing", type=Path, metavar="TRACING", help="a .mrk.json of curves named like L7 or L6-L7")
    console.add_output(parser)


def run(options: Namespace) -> int:
    paths = options.ct, options.tracing, options.output
    console.report(api.grow(*paths, series=options.series, progress=console.show_progress))
    return 0
