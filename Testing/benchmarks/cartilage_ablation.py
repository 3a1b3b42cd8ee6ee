"""The TGDM paper's ablation: five networks from random weights, at equal steps, scored on the test scans.

None has the fine pass or any clean-up. Run it again with the same folder to resume.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from slenderseg.io.geometry import world_bounds
from slenderseg.io.volumes import read_ct
from slenderseg.networks.devices import choose_device
from slenderseg.networks.locating import lung_centre
from slenderseg.networks.looks import locate, two_looks
from slenderseg.networks.presets import PRESETS
from slenderseg.networks.resampling import coarser, volume_of
from slenderseg.networks.sampling import grid_points
from slenderseg.networks.tgdm import Segmenter
from slenderseg.networks.views import box_around, from_unit, with_margin
from slenderseg.networks.voting import voted
from slenderseg.progress import silent
from slenderseg.training import samples
from slenderseg.training.evaluation import score_case
from slenderseg.training.fitting import claim, fit
from slenderseg.training.packing import pack_case
from slenderseg.training.packs import read_pack, write_pack
from slenderseg.training.rendering import labels_at, layers_of
from slenderseg.training.settings import TrainingSettings
from slenderseg.training.stages import Stage
from slenderseg.training.trainer import chances_of, new_network
from support.accuracy import labelled
from support.data import SPLITS, TEST_CASES, scan_of

# What the first stage segments, whether there are PSM and GDM, and whether landmark counts follow length.
ARMS = {
    "M0": (None, False, False),
    "M1": ("cartilage", False, False),
    "M2": ("box", False, False),
    "M3": ("box", True, False),
    "M4": ("box", True, True),
}
RATE, WHOLE_SCAN_MM = 3e-3, 1000


class Unguided(Segmenter):
    def _guide(self, features):
        return features, [self.psm.template.detach().expand(len(features), -1, -1, -1)]


class ArmSamples(samples.Samples):
    first_stage = "box"

    def sample_of(self, variant, index):
        network = self.network
        if self.first_stage == "box":
            return super().sample_of(variant, index)
        if self.stage == "locator":
            sample = super().sample_of(variant, index)
            points = variant.warp.grid_in_case(sample["field_mm"], sample["share"].shape[1:])
            is_cartilage = (labels_at(layers_of(variant.pack), points) > 0) & (sample["image"][-1] > -2)
            return sample | {"share": is_cartilage[None].float()}
        if self.first_stage is None:
            corners = variant.pack.scan_box_mm[np.array(list(np.ndindex(2, 2, 2))), range(3)]
            corners = variant.warp.from_case(torch.from_numpy(corners)).sort(dim=0).values
            box = torch.stack([corners[:4].mean(0), corners[4:].mean(0)])
            box[:, 2].clamp_(*variant.slices.cut_z_mm)
            return samples.segmenter_sample(variant, network, box)
        seen = samples.locator_sample(variant, network, off_centre_mm=20)
        box = samples.shaken(box_of_cartilage(network, seen["image"], seen["field_mm"]), variant.random)
        return samples.segmenter_sample(variant, network, with_margin(box, network.preprocessing.box_margin))


class ArmStage(Stage):
    first_stage = "box"

    def train_dataloader(self):
        source = ArmSamples(self.name, self.packs, self._on_cpu(), self.settings.seed, self.chances)
        source.first_stage = self.first_stage
        return self.remaining(source)


@torch.no_grad()
def box_of_cartilage(network, image, field_mm):
    points = grid_points(image.shape[1:])[network.locator(image[None])[0, 0] > 0]
    return from_unit(torch.stack(points.aminmax(dim=0)), field_mm) if len(points) > 20 else field_mm


def box_for(ct, network, first_stage):
    settings = network.preprocessing
    if first_stage is None:
        return torch.tensor(world_bounds(ct)).float()
    coarse = coarser(volume_of(ct, settings.voxel_mm, "cpu"), settings.locator_voxel_mm)
    if first_stage == "box":
        box = locate(coarse, network)
        return box_for(ct, network, None) if box is None else with_margin(box, settings.box_margin)
    box = lung_centre(coarse.values[0], coarse.box_mm)[None]
    for _ in range(2):
        field = box_around(box.mean(0), settings.locator_field_mm)
        image = coarse.seen_in(field, (settings.locator_grid,) * 3, settings.locator_windows_hu)
        box = box_of_cartilage(network, image, field)
    return with_margin(box, settings.box_margin)


@torch.inference_mode()
def scores_on(scan, network, first_stage):
    working = volume_of(scan.ct, network.preprocessing.voxel_mm, "cpu")
    looks = two_looks(working, network, box_for(scan.ct, network, first_stage))
    return np.mean([(one.dsc, one.nsd) for one in score_case("", voted(looks, [], scan.ct), scan.truth)], axis=0)


def packs_of(cases, options, preprocessing):
    for case in cases:
        if not (path := options.output / "packs" / f"{case}.npz").exists():
            scan = labelled(case, read_ct(scan_of(case, options.scans)))
            write_pack(path, pack_case(scan.ct, scan.truth, preprocessing, WHOLE_SCAN_MM))
        yield read_pack(path)


def trained(arm, packs, cases, preprocessing, options):
    first_stage, is_guided, has_variable_counts = ARMS[arm]
    architecture = replace(PRESETS["default"][0], grid=tuple(options.grid), refiner_widths=())
    if not has_variable_counts:
        architecture = replace(architecture, landmark_counts=(round(np.mean(architecture.landmark_counts)),) * 10)
    torch.manual_seed(options.seed)
    network = new_network(architecture, preprocessing, packs, cases)
    if not is_guided:
        network.segmenter.__class__ = Unguided
    network.to(memory_format=torch.channels_last_3d)
    settings = TrainingSettings(seed=options.seed, workers=options.workers, checkpoint_every=100, progress_bar=True)
    for name, steps, folder in (("locator", options.locator_steps, first_stage), ("segmenter", options.steps, arm)):
        if folder:
            stage = ArmStage(name, network, packs, chances_of(cases, packs), [], settings, steps, RATE)
            stage.first_stage = first_stage
            fit(stage, options.output / folder, choose_device().device, None, silent)
    return network.cpu().eval()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--grid", type=int, nargs=3, default=(80, 48, 64), help="multiples of 16")
    parser.add_argument("--voxel-mm", type=float, default=3.0, help="the scans are averaged to this")
    for name, default in (("steps", 400), ("locator-steps", 250), ("seed", 0), ("workers", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    fixed = ("voxel_mm", "steps", "locator_steps", "seed")
    # Every arm's folder would hold the same record, and M0's is the first with a checkpoint.
    claim(options.output / "M0", {key: getattr(options, key) for key in fixed} | {"grid": list(options.grid)})
    preprocessing = replace(PRESETS["default"][1], voxel_mm=options.voxel_mm)
    cases = [case for case, split in SPLITS.items() if split == "train"]
    packs = list(packs_of(cases, options, preprocessing))
    networks = {arm: trained(arm, packs, cases, preprocessing, options) for arm in ARMS}
    scans = (labelled(case, read_ct(scan_of(case, options.scans))) for case in TEST_CASES)
    scores = np.array([[scores_on(scan, networks[arm], ARMS[arm][0]) for arm in ARMS] for scan in scans])
    print("\n| | DSC | NSD | DSC of each scan |\n|---|---|---|---|")
    for arm, (dsc, nsd) in zip(ARMS, scores.transpose(1, 2, 0), strict=True):
        print(f"| {arm} | {dsc.mean():.3f} | {nsd.mean():.3f} | {', '.join(f'{one:.2f}' for one in dsc)} |")


if __name__ == "__main__":
    main()
