"""Runs as `python -m slenderseg`, and as `python path/to/slenderseg` where the package is not on the path."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if not __package__:
        sys.path[0] = str(Path(__file__).resolve().parents[1])
    from slenderseg.cli.main import main

    sys.exit(main())
