"""Segment, number and measure the costal cartilages of chest CTs."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from slenderseg import api
from slenderseg.cli import console

if TYPE_CHECKING:
    from slenderseg.cartilage.cohorts import ScanOutcome


def add_arguments(parser: ArgumentParser) -> None:
    console.add_ct(parser, "+")
    console.add_output(parser)
    console.add_model_options(parser)
    console.add_dicom_seg(parser)
    console.add_alone(parser)


def run(options: Namespace) -> int:
    progress = console.print_progress if options.progress else console.show_progress
    choices = {name: getattr(options, name) for name in ("series", "device", "model", "dicom_seg")}
    if len(options.ct) == 1:
        console.report(api.cartilage(options.ct[0], options.output, **choices, progress=progress))
        return 0
    from slenderseg.cartilage.cohorts import TABLE_NAME

    def report(scan: ScanOutcome) -> None:
        if scan.failure:
            console.complain(scan.failure if str(scan.ct) in scan.failure else f"{scan.ct}: {scan.failure}")
        else:
            console.report_scan(scan.folder, scan.found, scan.warnings)

    distributed = console.shares_work(options)
    result = api.cohort(
        options.ct, options.output, **choices, distributed=distributed, progress=progress, on_scan=report
    )
    done = sum(not scan.failure for scan in result.scans)
    print(f"{done} of {len(result.scans)} scans have a result; see {result.folder / TABLE_NAME}")
    # A launcher stops the other ranks when one fails, so a bad scan fails only the rank that ends last.
    is_last = not any(scan.is_pending for scan in result.scans)
    return console.BAD_INPUT if is_last and done < len(result.scans) else 0
