"""Print DSC and NSD for each cartilage, as CSV."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from slenderseg import api
from slenderseg.cli import console
from slenderseg.io.tables import write_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("task", choices=["cartilage"])
    parser.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="a segmentation, or a folder of them")
    parser.add_argument("truth", type=Path, metavar="TRUTH", help="a segmentation, a folder of them, or a data set")
    parser.add_argument(
        "--convention",
        choices=["present", "authors"],
        default="present",
        help="present (the default) averages over cartilages in truth or prediction; "
        "authors adds the background, and DSC 1 for each cartilage that both lack",
    )


def run(options: Namespace) -> int:
    result = api.evaluate(
        options.task, options.predictions, options.truth, convention=options.convention, progress=console.show_progress
    )
    rows = [(score.case, score.cartilage, score.dsc, score.nsd) for score in result.scores]
    rows.append(("all", "mean", result.mean_dsc, result.mean_nsd))
    rounded = [(case, name, f"{dsc:.4f}", None if nsd is None else f"{nsd:.4f}") for case, name, dsc, nsd in rows]
    write_table(sys.stdout, ("case", "cartilage", "dsc", "nsd"), rounded)
    return 0
