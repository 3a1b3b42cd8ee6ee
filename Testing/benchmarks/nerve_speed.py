"""Time `slenderseg nerves` on 100 frames against SuperCCM, and take its memory on a mosaic. For Linux."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.timing import SLENDERSEG, in_child, timed

MOSAIC_PX = 4000


def write_mosaic(frame, path):
    """One frame mirrored over and over, so that nerves run on from copy to copy."""
    import numpy as np
    from PIL import Image

    pixels = np.asarray(Image.open(frame).convert("L"))
    Image.fromarray(np.pad(pixels, (0, MOSAIC_PX - len(pixels)), "symmetric")).save(path, compress_level=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="a folder with at least 100 JPEG frames")
    parser.add_argument("superccm", type=Path, metavar="PYTHON", help="of an environment that has it")
    options = parser.parse_args()
    frames = sorted(options.frames.rglob("*.jpg"))[:100]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = [timed(*SLENDERSEG, "nerves", *frames, "-o", folder / run, "--device", "cpu")[0] for run in "abc"]
        ours = statistics.median(runs)
        peer, _ = timed(options.superccm, Path(__file__).with_name("superccm_peer.py"), "measure", folder, *frames)
        print(f"{len(frames)} frames  {ours:.1f} s ({min(runs):.1f} to {max(runs):.1f})")
        print(f"SuperCCM    {peer:.1f} s, ratio {peer / ours:.1f}")
        in_child(write_mosaic, frames[0], folder / "mosaic.png")
        seconds, gigabytes = timed(
            *SLENDERSEG, "nerves", folder / "mosaic.png", "-o", folder / "mosaic", "--device", "cpu"
        )
        print(f"mosaic      {seconds:.1f} s, {gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
