"""The model card's figures: a model against the tracings of the test scans, or of the cases named."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from slenderseg.io.volumes import read_ct
from slenderseg.networks.cartilage_inference import segment_cartilages
from slenderseg.networks.model_file import load_model
from support.accuracy import accuracy_of, labelled
from support.accuracy_tables import PLAIN, print_tables
from support.data import TEST_CASES, scan_of
from support.variants import KINDS, Variants


def scans_from(case, folder, with_variants):
    plain = labelled(case, read_ct(scan_of(case, folder)))
    yield PLAIN, plain
    if with_variants:
        variants = Variants(case, plain)
        yield from ((kind, scan) for kind in KINDS if (scan := variants.make(kind)))


def scored(case, folder, network, with_variants):
    for kind, scan in scans_from(case, folder, with_variants):
        one = accuracy_of(scan, segment_cartilages(scan.ct, network, torch.device("cpu")))
        wrong = [name + "?" * bool(o.found.doubts) for name, o in one.outcomes.items() if o.is_wrong]
        print(f"{case}, {kind}: DSC {one.dsc:.3f}; wrong: {' '.join(wrong) or 'none'}", file=sys.stderr)
        yield kind, one


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("cases", nargs="*", default=TEST_CASES)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--variants", action="store_true", help="also score each scan's fixed variants")
    options = parser.parse_args()
    network, accuracies = load_model(options.model).network, defaultdict(dict)
    for case in options.cases:
        for kind, accuracy in scored(case, options.scans, network, options.variants):
            accuracies[kind][case] = accuracy
    print_tables(accuracies)


if __name__ == "__main__":
    main()
