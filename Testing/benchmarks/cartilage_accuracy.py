"""The model card's figures: a model against the tracings of the test scans, or of the cases named."""

import argparse
import sys
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from slenderseg.cartilage.findings import examine
from slenderseg.cartilage.measures import measure_cartilages
from slenderseg.io.volumes import read_ct
from slenderseg.networks.cartilage_inference import segment_cartilages
from slenderseg.networks.model_file import load_model
from support.accuracy import accuracy_of
from support.data import TEST_CASES, scan_of

DONORS = {"6": "6th and 7th", "7": "6th and 7th", "8": "8th"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("cases", nargs="*", default=TEST_CASES)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    network = load_model(options.model).network
    accuracies, errors, flags = [], {group: [] for group in DONORS.values()}, {True: [], False: []}
    print("| Scan | Right | Not right | Swapped | DSC | NSD | Landmarks, mm | Template, mm |\n" + "|---" * 8 + "|")
    for case in options.cases:
        ct = read_ct(scan_of(case, options.scans))
        segmented = segment_cartilages(ct, network, torch.device("cpu"))
        accuracies.append(one := accuracy_of(case, ct, segmented))
        print(
            f"| {case} | {len(one.traced) - len(one.wrong)} of {len(one.traced)} | {', '.join(one.wrong)} | "
            f"{len(one.swapped)} | {one.dsc:.2f} | {one.nsd:.2f} | {one.landmarks_mm:.1f} | {one.template_mm:.1f} |"
        )
        found, true = examine(ct, segmented.segmentation).cartilages, measure_cartilages(ct, one.truth)
        for name in one.traced:
            flags[name in one.wrong].append(bool(found[name].doubts))
            if name[1:] in DONORS and true[name].status == "complete" and true[name].length_mm:
                sizes = np.array([[c.length_mm, c.width_mm, c.thickness_mm] for c in (found[name], true[name])], float)
                errors[DONORS[name[1:]]].append(sizes[0] - sizes[1])
    print(f"\nRight: {len(flags[False])} of {len(flags[False]) + len(flags[True])}")
    print(
        f"Mean DSC {np.mean([one.dsc for one in accuracies]):.3f}, NSD {np.mean([one.nsd for one in accuracies]):.3f}"
    )
    print(f"Doubted: {sum(flags[True])}/{len(flags[True])} not right, {sum(flags[False])}/{len(flags[False])} right")
    print("\n| Complete | Measured | Length, mm | Width, mm | Thickness, mm |\n" + "|---" * 5 + "|")
    for group, rows in errors.items():
        spreads = np.nanpercentile(rows, (50, 0, 100), axis=0).T
        cells = " | ".join("{:+.1f} ({:+.1f} to {:+.1f})".format(*spread) for spread in spreads)
        print(f"| {group} | {np.isfinite(rows).all(axis=1).sum()} of {len(rows)} | {cells} |")


if __name__ == "__main__":
    main()
