"""Time and memory at ten times the slices, scans and frames. For Linux."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from cartilage_speed import write_full_size_series

from support.timing import SLENDERSEG, in_child, timed

SLICES, SCANS, FRAMES = 100, 2, 20


def write_frames(count, folder):
    """Each of another place, so that none is spared a comparison."""
    from PIL import Image

    from slenderseg.nerves.simulator import simulate

    folder.mkdir()
    for seed in range(count):
        Image.fromarray(simulate(seed, "nerves").pixels).save(folder / f"{seed}.png")


def inputs(kind, count, scan, folder):
    if kind == "slices":
        in_child(write_full_size_series, scan, folder / "series", count)
        return "cartilage", folder / "series"
    if kind == "scans":
        return "cartilage", *(shutil.copy(scan, folder / f"{number}_{scan.name}") for number in range(count))
    in_child(write_frames, count, folder / "frames")
    return "nerves", folder / "frames"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path, help="a public chest CT, as one file")
    scan = parser.parse_args().scan
    for kind, few in (("slices", SLICES), ("scans", SCANS), ("frames", FRAMES)):
        runs = []
        for count in (few, 10 * few):
            with tempfile.TemporaryDirectory() as name:
                arguments = inputs(kind, count, scan, Path(name))
                runs.append(timed(*SLENDERSEG, *arguments, "-o", Path(name, "out"), "--device", "cpu"))
        (short, small), (long, large) = runs
        print(f"{few} to {10 * few} {kind}: {short:.1f} to {long:.1f} s, {long / short:.1f} times; ", end="")
        print(f"{small:.2f} to {large:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
