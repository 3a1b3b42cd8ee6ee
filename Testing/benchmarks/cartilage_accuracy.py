"""The model card's figures: a model against the tracings of the test scans, or of the cases named."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from slenderseg.errors import InputError
from slenderseg.io.volumes import read_ct
from slenderseg.networks.cartilage_inference import segment_cartilages
from slenderseg.networks.model_file import load_model
from support.accuracy import accuracy_of, labelled
from support.accuracy_tables import PLAIN, print_tables
from support.data import TEST_CASES, scan_of
from support.hardware import HARDWARE, with_implanted
from support.thick_slices import ADULT_SLICES_MM, CHILD_SLICES_MM, disguises_of, slicings_of
from support.variants import KINDS, Variants, ending_at

HARVESTS = ("R3", "L5", "R6", "L7", "R8", "L6 L7", "R6 R7 R8", "L6 L7 L8 L9", "L7 R7", "L6 L7 R6 R7")


def scans_from(case, folder, with_variants, with_gaps, with_slices=False, with_hardware=False):
    plain = labelled(case, read_ct(scan_of(case, folder)))
    yield PLAIN, plain
    if with_hardware:
        yield from ((kind, with_implanted(plain, kind)) for kind in HARDWARE)
    if not (with_variants or with_gaps or with_slices):
        return
    variants = Variants(case, plain)
    if with_variants:
        yield from ((kind, scan) for kind in KINDS if (scan := variants.make(kind)))
    if with_gaps:
        yield from ((f"without {names}", scan) for names in HARVESTS if (scan := variants.without(names.split())))
        yield from ((f"ends at the {number}th", ending_at(plain, number, 5)) for number in (4, 5, 6))
    if with_slices:
        yield from slicings_of(plain, ADULT_SLICES_MM)
        yield from disguises_of(plain)
        yield from ((f"child, {kind}", scan) for kind, scan in slicings_of(variants.make("child"), CHILD_SLICES_MM))


def scored(case, folder, network, with_variants, with_gaps=False, with_slices=False, with_hardware=False):
    for kind, scan in scans_from(case, folder, with_variants, with_gaps, with_slices, with_hardware):
        try:
            one = accuracy_of(scan, segment_cartilages(scan.ct, network, torch.device("cpu")))
        except InputError:
            print(f"Refused, and left out of the tables: {case}, {kind}\n")
            continue
        wrong = [name + "?" * bool(o.found.doubts) for name, o in one.outcomes.items() if o.is_wrong]
        print(f"{case}, {kind}: DSC {one.dsc:.3f}; wrong: {' '.join(wrong) or 'none'}", file=sys.stderr)
        yield kind, one


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("cases", nargs="*", default=TEST_CASES)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--variants", action="store_true", help="also score each scan's fixed variants")
    parser.add_argument("--gaps", action="store_true", help="also score it after whole harvests, and cut short")
    parser.add_argument("--slices", action="store_true", help="also score it in thicker slices")
    parser.add_argument("--hardware", action="store_true", help="also score it with wires, a bar or a tube put in")
    options = parser.parse_args()
    network, accuracies = load_model(options.model).network, defaultdict(dict)
    extras = options.variants, options.gaps, options.slices, options.hardware
    for case in options.cases:
        for kind, accuracy in scored(case, options.scans, network, *extras):
            accuracies[kind][case] = accuracy
    print_tables(accuracies)


if __name__ == "__main__":
    main()
