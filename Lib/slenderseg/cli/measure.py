"""Measure a corrected or foreign segmentation."""

from argparse import ArgumentParser, Namespace

from slenderseg import api
from slenderseg.cli import console


def add_arguments(parser: ArgumentParser) -> None:
    console.add_ct(parser)
    console.add_segmentation(parser)
    console.add_output(parser)
    console.add_dicom_seg(parser)


def run(options: Namespace) -> int:
    paths = options.ct, options.segmentation, options.output
    result = api.measure(*paths, series=options.series, dicom_seg=options.dicom_seg, progress=console.show_progress)
    console.report(result)
    return 0
