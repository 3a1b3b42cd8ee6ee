"""Train TGDM on packs: the locator first, then the segmenter on the boxes that it predicts."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import PER_SIDE
from slenderseg.networks.devices import choose_device
from slenderseg.networks.model_file import load_model, save_model
from slenderseg.networks.presets import PRESETS, with_counts_for
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.views import to_unit, with_margin
from slenderseg.progress import Progress
from slenderseg.training.fitting import MODEL_NAME, claim, fit
from slenderseg.training.packs import PHANTOM_PREFIX, Pack, read_pack
from slenderseg.training.settings import TrainingSettings
from slenderseg.training.stages import Stage

_PHANTOM_SHARE = 0.05


def train_on_packs(paths: dict[str, Path], run: Path, settings: TrainingSettings, progress: Progress) -> Path:
    """Goes on from the checkpoints in `run`, if it has any, and returns the model's path."""
    device = choose_device(settings.device).device
    names = [name for name in paths if name not in settings.validate]
    packs, held_out = ([read_pack(paths[name]) for name in group] for group in (names, settings.validate))
    torch.manual_seed(settings.seed)
    parent = load_model(settings.start_from) if settings.start_from else None
    network = parent.network if parent else _new_network(settings.preset, packs, names)
    rate = settings.learning_rate or (5e-4 if parent else 3e-3)
    record: dict[str, Any] = {
        "cases": names,
        "labels": [zlib.crc32(pack.labels.tobytes()) for pack in packs],
        "held_out": list(settings.validate),
        "preset": None if parent else settings.preset,
        "started_from": {"sha256": parent.sha256, "training": parent.training} if parent else None,
        "seed": settings.seed,
        "batch_size": settings.batch_size or 1,
        "learning_rate": rate,
        "augmented": settings.augment,
        "locator_steps": (0 if parent else 2000) if settings.locator_steps is None else settings.locator_steps,
    }
    claim(run, record)

    def save(steps_done: int) -> None:
        save_model(run / MODEL_NAME, network, record | {"steps": steps_done})

    for name, steps in (("locator", record["locator_steps"]), ("segmenter", settings.steps)):
        if steps:
            stage = Stage(name, network, packs, _chances(names), held_out, settings, steps, rate)
            fit(stage, run, device, save if name == "segmenter" else None, progress)
    return run / MODEL_NAME


def _new_network(preset: str, packs: list[Pack], names: list[str]) -> TGDM:
    architecture, preprocessing = PRESETS[preset]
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
    return network.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]


def _chances(names: list[str]) -> np.ndarray:
    is_phantom = np.array([name.startswith(PHANTOM_PREFIX) for name in names])
    chances = np.where(is_phantom, _PHANTOM_SHARE, 1 - _PHANTOM_SHARE) / np.bincount(is_phantom)[is_phantom.astype(int)]
    return chances / chances.sum()
