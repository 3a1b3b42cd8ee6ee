"""Make a phantom chest and segment it."""

from argparse import ArgumentParser, Namespace

from slenderseg import api
from slenderseg.cli import console


def add_arguments(parser: ArgumentParser) -> None:
    console.add_output(parser)
    console.add_device(parser)


def run(options: Namespace) -> int:
    console.report(api.demo(options.output, device=options.device, progress=console.show_progress))
    return 0
