"""Trace and measure the nerves in corneal confocal frames, folders of them, or mosaics."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from slenderseg import api
from slenderseg.cli import console


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGE_OR_FOLDER", help="PNG, JPEG, TIFF or BMP")
    console.add_output(parser)
    parser.add_argument("--um-per-pixel", type=float, metavar="X", help="400/384 by default, as on the HRT-III")
    parser.add_argument("--frames", type=Path, metavar="CSV", help="a table of image, person, visit, eye and region")
    console.add_model_options(parser)
    console.add_alone(parser)


def run(options: Namespace) -> int:
    result = api.nerves(
        options.images,
        options.output,
        um_per_pixel=options.um_per_pixel,
        frames=options.frames,
        device=options.device,
        model=options.model,
        distributed=console.shares_work(options),
        progress=console.print_progress if options.progress else console.show_progress,
    )
    console.clear_progress()
    if not result.is_complete:
        print("This rank's frames are done. The last rank to finish writes the tables.")
        return 0
    left_out = sum(not frame.included for frame in result.frames)
    print(f"{len(result.frames)} frames, of which {left_out} are left out of the means; see {result.folder}")
    for warning in result.warnings:
        print(f"  Warning: {warning}")
    for failure in result.failures.values():
        console.complain(failure)
    return console.BAD_INPUT if result.failures else 0
