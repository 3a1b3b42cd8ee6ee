"""Train TGDM on packs: the locator, the refiner, and last the segmenter on the boxes that the locator predicts."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import PER_SIDE
from slenderseg.networks.devices import choose_device
from slenderseg.networks.model_file import load_model, save_model
from slenderseg.networks.presets import PRESETS, REFINER_WIDTHS, Architecture, Preprocessing, with_counts_for
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.views import to_unit, with_margin
from slenderseg.progress import Progress
from slenderseg.training.fitting import MODEL_NAME, claim, fit
from slenderseg.training.packs import PHANTOM_PREFIX, Pack, fine_path, read_pack
from slenderseg.training.settings import TrainingSettings
from slenderseg.training.stages import RefinerStage, Stage, segmenter_stage_for

_PHANTOM_SHARE = 0.05
_NEW_RATE, _TUNING_RATE = 3e-3, 5e-4


def train_on_packs(paths: dict[str, Path], run: Path, settings: TrainingSettings, progress: Progress) -> Path:
    """Goes on from the checkpoints in `run`, if it has any, and returns the model's path."""
    device = choose_device(settings.device, settings.rank.local).device
    names = [name for name in paths if name not in settings.validate]
    packs = [read_pack(paths[name]) for name in names]
    torch.manual_seed(settings.seed)
    parent = load_model(settings.start_from) if settings.start_from else None
    network = parent.network if parent else new_network(*PRESETS[settings.preset], packs, names)
    rate = settings.learning_rate or (_TUNING_RATE if parent else _NEW_RATE)
    record: dict[str, Any] = {
        "cases": names,
        "labels": [zlib.crc32(pack.labels.tobytes()) for pack in packs],
        "held_out": list(settings.validate),
        "preset": None if parent else settings.preset,
        "started_from": {"sha256": parent.sha256, "training": parent.training} if parent else None,
        "seed": settings.seed,
        "batch_size": (settings.batch_size or 1) * settings.rank.count,
        "learning_rate": rate,
        "augmented": settings.augment,
        "implants": settings.implants or None,  # None matches a record that lacks the key.
        "locator_steps": (0 if parent else 2000) if settings.locator_steps is None else settings.locator_steps,
    }
    claim(run, record)

    refiner_steps = settings.steps * bool(network.refiner) if settings.refiner_steps is None else settings.refiner_steps
    has_trained_refiner = bool(parent and network.refiner)
    if not has_trained_refiner:
        network.set_refiner(REFINER_WIDTHS if refiner_steps else ())
    network.to(memory_format=torch.channels_last_3d).train()  # type: ignore[call-overload]
    chances, held_out = chances_of(names, packs), [read_pack(paths[name]) for name in settings.validate]

    def save(steps_done: int) -> None:
        save_model(run / MODEL_NAME, network, record | {"steps": steps_done, "refiner_steps": refiner_steps})

    if steps := record["locator_steps"]:
        fit(Stage("locator", network, packs, chances, held_out, settings, steps, rate), run, device, None, progress)
    if refiner_steps:
        fine, fine_held_out = ([_finest(paths[name]) for name in group] for group in (names, settings.validate))
        fine_rate = rate if has_trained_refiner else settings.learning_rate or _NEW_RATE
        stage = RefinerStage("refiner", network, fine, chances, fine_held_out, settings, refiner_steps, fine_rate)
        fit(stage, run, device, None, progress)
    last = segmenter_stage_for(device)("segmenter", network, packs, chances, held_out, settings, settings.steps, rate)
    fit(last, run, device, save, progress)
    return run / MODEL_NAME


def _finest(path: Path) -> Pack:
    """Packs from before the refiner have no fine one beside them."""
    return read_pack(fine_path(path) if fine_path(path).exists() else path)


def new_network(architecture: Architecture, preprocessing: Preprocessing, packs: list[Pack], names: list[str]) -> TGDM:
    real = [pack for pack, name in zip(packs, names, strict=True) if not name.startswith(PHANTOM_PREFIX)] or packs
    lengths = [
        [
            curves.length(pack.lines_mm[index])
            for pack in real
            for index in (number, number + PER_SIDE)
            if pack.whole[index]
        ]
        for number in range(PER_SIDE)
    ]
    if all(lengths):
        architecture = with_counts_for(architecture, [float(np.median(group)) for group in lengths])
    network = TGDM(architecture, preprocessing)
    # The fullest case comes last and gives the template; the others only fill in what it lacks.
    for pack in sorted(real, key=lambda pack: int(pack.whole.sum())):
        box = with_margin(
            torch.stack(torch.from_numpy(pack.cartilage_points_mm).aminmax(dim=0)), preprocessing.box_margin
        )
        for index, count in enumerate(network.segmenter.counts.tolist()):
            if not np.isnan(pack.lines_mm[index]).any():
                line = torch.from_numpy(curves.evenly_spaced(pack.lines_mm[index], count)).float()
                network.segmenter.psm.template.data[index, :count] = to_unit(line, box)
    return network


def chances_of(names: list[str], packs: list[Pack]) -> np.ndarray:
    """Few scans reach down to the 9th and 10th, so those that do come up more often."""
    is_phantom = np.array([name.startswith(PHANTOM_PREFIX) for name in names])
    lowest = [pack.lines_mm.reshape(2, PER_SIDE, -1, 3)[:, -2:].reshape(4, -1, 3) for pack in packs]
    weights = np.array([1 + 0.4 * sum(curves.length(line) > 20 for line in lines) for lines in lowest])
    totals = np.bincount(is_phantom, weights)[is_phantom.astype(int)]
    chances = np.where(is_phantom, _PHANTOM_SHARE, 1 - _PHANTOM_SHARE) * weights / totals
    return chances / chances.sum()
