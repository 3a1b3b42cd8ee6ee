"""Segment, number and measure the costal cartilages of chest CTs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from slenderseg import api
from slenderseg.cli import console


def add_arguments(parser: ArgumentParser) -> None:
    console.add_ct(parser, "+")
    console.add_output(parser)
    console.add_model_options(parser)


def run(options: Namespace) -> int:
    status, is_one = 0, len(options.ct) == 1
    progress = console.print_progress if options.progress else console.show_progress
    for ct, folder in zip(
        options.ct, [options.output] if is_one else _subfolders(options.ct, options.output), strict=True
    ):
        try:
            choices = {"series": options.series, "device": options.device, "model": options.model}
            console.report(api.cartilage(ct, folder, **choices, progress=progress))
        except api.InputError as error:
            console.complain(str(error) if str(ct) in str(error) or is_one else f"{ct}: {error}")
            status = console.BAD_INPUT
    return status


def _subfolders(scans: list[Path], output: Path) -> list[Path]:
    """Named after each CT. Where names clash they take in their parent folders, so that no patient is mistaken."""
    from slenderseg.io.volumes import case_name

    for depth in range(max(len(scan.absolute().parts) for scan in scans) - 1):
        names = ["_".join([*scan.absolute().parent.parts[:0:-1][:depth][::-1], case_name(scan)]) for scan in scans]
        if len({name.casefold() for name in names}) == len(names):
            return [output / name for name in names]
    return [output / f"{case_name(scan)}_{place}" for place, scan in enumerate(scans, start=1)]
