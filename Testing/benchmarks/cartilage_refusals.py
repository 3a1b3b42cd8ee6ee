"""Whether a model refuses what is no upright chest, and how near it comes to the bar on either side."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import SimpleITK as sitk
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from cartilage_accuracy import scans_from

from slenderseg.errors import InputError
from slenderseg.io.geometry import like
from slenderseg.networks import cartilage_inference
from slenderseg.networks.confidence import agreed_on, shows_a_chest
from slenderseg.networks.model_file import load_model
from support.accuracy_tables import PLAIN
from support.data import SPLITS, TEST_CASES

FLIPS = {"upside down": (0, 2), "upside down and mirrored": 0, "back to front": (1, 2), "back to front and mirrored": 1}
CLEAR_MM, THINNEST_MM = 15, 30


def wrong_scans(scan):
    for kind, axes in FLIPS.items():
        yield kind, like(np.flip(sitk.GetArrayFromImage(scan.ct), axes).copy(), scan.ct)
    heights, step = np.concatenate(list(scan.lines.values()))[:, 2] - scan.ct.GetOrigin()[2], scan.ct.GetSpacing()[2]
    below, above = round((heights.min() - CLEAR_MM) / step), round((heights.max() + CLEAR_MM) / step)
    if (scan.ct.GetSize()[2] - above) * step > THINNEST_MM:
        yield "neck", scan.ct[:, :, above:]
    if below * step > THINNEST_MM:
        yield "belly", scan.ct[:, :, :below]


def scans_to_try(case, folder):
    for kind, scan in scans_from(case, folder, with_variants=case in TEST_CASES, with_gaps=False):
        if kind == PLAIN:
            yield from wrong_scans(scan)
        if case in TEST_CASES:
            yield "test scan or variant", scan.ct


def verdict(ct, network):
    """Whether it is refused, and the share of its finds that the networks agree on."""
    with patch.object(cartilage_inference, "shows_a_chest", wraps=shows_a_chest) as asked:
        try:
            cartilage_inference.segment_cartilages(ct, network, torch.device("cpu"))
            is_refused = False
        except InputError:
            is_refused = True
    evidence = asked.call_args.args[0] if asked.called else {}
    return is_refused, agreed_on(evidence) / max(len(evidence), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("cases", nargs="*", default=list(SPLITS))
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    network, verdicts = load_model(options.model).network, defaultdict(list)
    for case in options.cases:
        for kind, ct in scans_to_try(case, options.scans):
            verdicts[kind].append(verdict(ct, network))
            print(f"{case}, {kind}: {verdicts[kind][-1]}", file=sys.stderr)
    print("| Scans | Refused | Agreed on |\n|---|---|---|")
    for kind, rows in verdicts.items():
        refused, shares = zip(*rows, strict=True)
        print(f"| {kind} | {sum(refused)} of {len(rows)} | {min(shares):.0%} to {max(shares):.0%} |")


if __name__ == "__main__":
    main()
