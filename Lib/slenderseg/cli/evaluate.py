"""Print, as CSV, DSC and NSD for each cartilage, or SEN, FDR, Dice and AUC for each frame."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import astuple
from pathlib import Path

from slenderseg import api
from slenderseg.cli import console
from slenderseg.io.tables import write_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("task", choices=["cartilage", "nerves"])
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
    if options.task == "nerves":
        return _nerves(options)
    result = api.evaluate(
        "cartilage", options.predictions, options.truth, convention=options.convention, progress=console.show_progress
    )
    rows = [(score.case, score.cartilage, score.dsc, score.nsd) for score in result.scores]
    rows.append(("all", "mean", result.mean_dsc, result.mean_nsd))
    rounded = [(case, name, f"{dsc:.4f}", None if nsd is None else f"{nsd:.4f}") for case, name, dsc, nsd in rows]
    write_table(sys.stdout, ("case", "cartilage", "dsc", "nsd"), rounded)
    return 0


def _nerves(options: Namespace) -> int:
    result = api.evaluate("nerves", options.predictions, options.truth, progress=console.show_progress)
    scores = [*result.scores.items(), ("mean", result.mean)]
    rows = [(name, *(f"{value:.4f}" for value in astuple(score))) for name, score in scores]
    write_table(sys.stdout, ("image", "sen", "fdr", "dice", "auc"), rows)
    if result.unpredicted:
        print(f"Warning: {result.unpredicted} labelled frames have no prediction, and are left out.", file=sys.stderr)
    return 0
