"""How well the doubts find faults in scans that the refiner has not seen, without touching the test scans.

Each fold trains a refiner from random weights without five training scans, and scores those and the held-out two.
The locator and the segmenter stay the shipped ones. Run it again with the same folder to resume.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from cartilage_accuracy import scored

from slenderseg.networks.devices import choose_device
from slenderseg.networks.model_file import load_model
from slenderseg.networks.presets import REFINER_WIDTHS
from slenderseg.progress import silent
from slenderseg.training.fitting import claim, fit
from slenderseg.training.packs import fine_path, read_pack
from slenderseg.training.settings import TrainingSettings
from slenderseg.training.stages import RefinerStage
from slenderseg.training.trainer import chances_of
from support.accuracy_tables import print_tables

HELD_OUT = ("lctsc_c09", "cptac_lscc_c3n00247")
FOLDS_BY_SEED = {
    31: ("lctsc_c00", "lctsc_c02", "lctsc_c04", "lctsc_c06", "lidc_0314"),
    32: ("lctsc_c01", "lctsc_c05", "lctsc_c07", "lctsc_c10", "nsclcrg_r01_142"),
}
RATE = 3e-3


def trained_without(unseen, seed, options):
    paths = {path.name.removesuffix(".pack.npz"): path for path in sorted(options.packs.glob("*.pack.npz"))}
    names, run = [name for name in paths if name not in unseen], options.work / f"seed-{seed}"
    packs, held_out = ([read_pack(fine_path(paths[name])) for name in group] for group in (names, HELD_OUT))
    claim(run, {"cases": names})
    torch.manual_seed(seed)
    network = load_model(None).network
    network.set_refiner(REFINER_WIDTHS)
    network.to(memory_format=torch.channels_last_3d).train()
    settings = TrainingSettings(seed=seed, validate=HELD_OUT, workers=0, checkpoint_every=1000)
    stage = RefinerStage("refiner", network, packs, chances_of(names, packs), held_out, settings, options.steps, RATE)
    fit(stage, run, choose_device("auto").device, None, silent)
    return network


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("packs", type=Path, help="as pack_default.sh makes them")
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=9000)
    options = parser.parse_args()
    accuracies = defaultdict(dict)
    for seed, fold in FOLDS_BY_SEED.items():
        network = trained_without(unseen := (*fold, *HELD_OUT), seed, options)
        for case in unseen:
            for kind, accuracy in scored(case, options.scans, network, with_variants=True):
                accuracies[kind][f"{case}, seed {seed}"] = accuracy
    print_tables(accuracies)


if __name__ == "__main__":
    main()
