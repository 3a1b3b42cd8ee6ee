"""The nerve model card's figures: a model, and SuperCCM, against the traced frames."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))

from slenderseg import api
from slenderseg.nerves.scoring import score_frame
from support.nerve_tracings import traced_frames

SHIFTS = ((2, 0), (0, 2), (-2, -2))


def print_scores(tool, found, traced):
    scores = [astuple(score_frame(lines, one.lines)) for lines, one in zip(found, traced, strict=True)]
    print(f"| {tool} | " + " | ".join(f"{mean:.3f}" for mean in np.mean(scores, axis=0)) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="holds subject_zx and subject_sh")
    parser.add_argument("--subject", default="zx", choices=["zx", "sh"])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--superccm", type=Path, metavar="PYTHON", help="of an environment that has it")
    options = parser.parse_args()
    traced = traced_frames(options.subject, options.frames)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for one in traced:
            padded = np.pad(np.asarray(Image.open(one.frame).convert("L")), 2, "reflect")
            for view, (down, across) in enumerate(((0, 0), *SHIFTS)):
                pixels = padded[2 - down : 386 - down, 2 - across : 386 - across]
                Image.fromarray(pixels).save(folder / f"{one.frame.stem}-{view}.png")
        results = {f.stem: f.measures for f in api.nerves(folder, folder / "out", model=options.model).frames}
        print("| | SEN | FDR | Dice | AUC |\n" + "|---" * 5 + "|")
        lines = [np.asarray(Image.open(folder / "out" / f"{one.frame.stem}-0.centerline.png")) for one in traced]
        print_scores("SlenderSeg", lines, traced)
        if options.superccm:
            peer = Path(__file__).with_name("superccm_peer.py")
            subprocess.run([options.superccm, peer, "skeleton", folder, *(one.frame for one in traced)], check=True)
            print_scores("SuperCCM", [np.load(folder / f"{one.frame.stem}.npy") for one in traced], traced)
    cnfl = np.array([[results[f"{one.frame.stem}-{view}"].cnfl for view in range(1 + len(SHIFTS))] for one in traced])
    mains = [results[f"{one.frame.stem}-0"].main_fibres - one.main_fibres for one in traced]
    moves = 100 * np.abs(cnfl[:, 1:] / cnfl[:, :1] - 1)
    print(f"\nMean CNFL {cnfl[:, 0].mean():.2f}, traced {np.mean([one.cnfl for one in traced]):.2f}")
    print(f"Main fibres less those traced: {mains}")
    largest = np.sort(moves, None)[-3:].round(1)
    print(f"CNFL under {moves.size} shifts of 2 px: median {np.median(moves):.1f}%, largest {largest}%")


if __name__ == "__main__":
    main()
