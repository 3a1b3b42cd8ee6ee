"""How well the doubts find faults in scans that the networks have not seen, without touching the test scans.

Each fold trains a refiner, and if asked a segmenter, from random weights without five training scans. It scores those
and the held-out two. The locator stays the shipped one. Run it again with the same folder to resume.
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
from slenderseg.training.stages import RefinerStage, segmenter_stage_for
from slenderseg.training.trainer import chances_of, new_network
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
    claim(run, {"cases": names, "implants": options.implants or None})
    torch.manual_seed(seed)
    network = load_model(None).network
    network.set_refiner(REFINER_WIDTHS)
    settings = TrainingSettings(
        seed=seed, validate=HELD_OUT, workers=0, checkpoint_every=1000, implants=options.implants
    )

    def train(kind, part, steps, packs, held_out):
        network.to(memory_format=torch.channels_last_3d).train()
        stage = kind(part, network, packs, chances_of(names, packs), held_out, settings, steps, RATE)
        fit(stage, run, device, None, silent)

    device = choose_device("auto").device
    fine = ([read_pack(fine_path(paths[name])) for name in group] for group in (names, HELD_OUT))
    train(RefinerStage, "refiner", options.steps, *fine)
    if options.segmenter_steps:
        packs, held_out = ([read_pack(paths[name]) for name in group] for group in (names, HELD_OUT))
        torch.manual_seed(seed)
        network.segmenter = new_network(network.architecture, network.preprocessing, packs, names).segmenter
        network.architecture = network.segmenter.architecture
        train(segmenter_stage_for(device), "segmenter", options.segmenter_steps, packs, held_out)
    return network


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("packs", type=Path, help="as pack_default.sh makes them")
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=9000, help="of the refiner")
    parser.add_argument("--segmenter-steps", type=int, default=0, help="with none, it stays the shipped one")
    parser.add_argument("--seeds", type=int, nargs="+", choices=FOLDS_BY_SEED, default=FOLDS_BY_SEED, help="the folds")
    parser.add_argument("--implants", action="store_true", help="train with tubes and metal in the samples")
    parser.add_argument("--slices", action="store_true", help="score thicker slices instead of the variants")
    parser.add_argument("--hardware", action="store_true", help="score tubes and metal instead of the variants")
    options = parser.parse_args()
    accuracies = defaultdict(dict)
    instead = {"with_slices": options.slices, "with_hardware": options.hardware}
    for seed in options.seeds:
        network = trained_without(unseen := (*FOLDS_BY_SEED[seed], *HELD_OUT), seed, options)
        for case in unseen:
            for kind, accuracy in scored(case, options.scans, network, not any(instead.values()), **instead):
                accuracies[kind][f"{case}, seed {seed}"] = accuracy
    print_tables(accuracies)


if __name__ == "__main__":
    main()
