"""Parse the command line, run the command, and turn errors into exit codes."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence

from slenderseg.cli import cartilage, demo, doctor, evaluate, grow, measure, nerves, plan, train
from slenderseg.cli.console import BAD_INPUT, complain
from slenderseg.errors import InputError
from slenderseg.version import VERSION


def main(arguments: Sequence[str] | None = None) -> int:
    # Each full collection walks all of torch's objects, and tracing a frame makes enough lists to start one.
    # Python also runs some on its way out.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    parser = argparse.ArgumentParser(
        "slenderseg", description="Costal cartilages in CT, and corneal nerves. For research; not a medical device."
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (demo, cartilage, measure, plan, nerves, grow, train, evaluate, doctor):
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except InputError as error:
        complain(str(error))
    except OSError as error:
        complain(f"{error}. Check the path, its permissions and the free space.")
    except KeyboardInterrupt:
        return 130
    return BAD_INPUT
