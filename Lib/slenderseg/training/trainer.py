"""Train TGDM on packs: the locator first, then the segmenter on the boxes that it predicts."""

import json
import logging
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import PER_SIDE
from slenderseg.errors import InputError
from slenderseg.networks.devices import choose_device, has_fast_bfloat16
from slenderseg.networks.model_file import load_model, save_model
from slenderseg.networks.presets import PRESETS, with_counts_for
from slenderseg.networks.tgdm import TGDM
from slenderseg.networks.views import to_unit, with_margin
from slenderseg.progress import Progress
from slenderseg.training.packs import PHANTOM_PREFIX, Pack, read_pack
from slenderseg.training.settings import TrainingSettings
from slenderseg.training.stages import Stage

MODEL_NAME = "model.safetensors"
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
        "batch_size": settings.batch_size,
        "learning_rate": rate,
        "augmented": settings.augment,
        "locator_steps": (0 if parent else 2000) if settings.locator_steps is None else settings.locator_steps,
    }
    _claim(run, record)

    def save(steps_done: int) -> None:
        save_model(run / MODEL_NAME, network, record | {"steps": steps_done})

    for name, steps in (("locator", record["locator_steps"]), ("segmenter", settings.steps)):
        if steps:
            stage = Stage(name, network, packs, _chances(names), held_out, settings, steps, rate)
            _fit(stage, run, device, _Keeper(run / f"{name}.ckpt", save, progress))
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


def _claim(run: Path, record: dict[str, Any]) -> None:
    """Refuse to go on from checkpoints that another training left."""
    path = run / "run.json"
    if path.exists() and any(run.glob("*.ckpt")):
        before = json.loads(path.read_bytes())
        if changed := [key for key in record if before.get(key) != record[key]]:
            raise InputError(f"{run} holds a run with other {changed[0].replace('_', ' ')}. Choose a new folder.")
        return
    run.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record, indent=1), encoding="utf-8")


class _Keeper(Callback):
    """Writes the checkpoint and the model, and reports progress."""

    def __init__(self, checkpoint: Path, save: Callable[[int], None], progress: Progress) -> None:
        self.checkpoint, self.save, self.progress = checkpoint, save, progress

    def on_train_batch_start(self, trainer: Trainer, stage: LightningModule, *_: Any) -> None:
        assert isinstance(stage, Stage)
        if trainer.global_step and trainer.global_step % stage.settings.checkpoint_every == 0:
            self.on_train_end(trainer, stage)
        self.progress(f"Training the {stage.name}", trainer.global_step / stage.steps)

    def on_train_end(self, trainer: Trainer, stage: LightningModule) -> None:
        assert isinstance(stage, Stage)
        partial = self.checkpoint.with_suffix(".partial")
        trainer.save_checkpoint(partial)
        partial.replace(self.checkpoint)
        if stage.name == "segmenter":
            self.save(trainer.global_step)


class _Bar(TQDMProgressBar):
    def on_train_start(self, trainer: Trainer, stage: LightningModule, *_: Any) -> None:
        # Lightning sets the bar's length when an epoch starts, which a resumed run is already past.
        super().on_train_start()
        self.train_progress_bar.reset(trainer.max_steps)
        self.train_progress_bar.initial = self.train_progress_bar.n = trainer.global_step


def _fit(stage: Stage, run: Path, device: torch.device, keeper: _Keeper) -> None:
    settings, checkpoint = stage.settings, keeper.checkpoint
    if checkpoint.exists():
        state = torch.load(checkpoint, "cpu", weights_only=True)
        if state["global_step"] >= stage.steps:
            stage.load_state_dict(state["state_dict"])
            if stage.name == "segmenter":
                keeper.save(state["global_step"])
            return
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        # Lightning's advice is about loaders that cannot resume and about worker counts; neither applies.
        warnings.filterwarnings("ignore", module="lightning")
        Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            plugins=[LightningEnvironment()],
            precision="bf16-mixed" if has_fast_bfloat16(device) else "32-true",
            max_steps=stage.steps,
            max_epochs=-1,
            gradient_clip_val=2.0,
            val_check_interval=min(settings.checkpoint_every, stage.steps),
            limit_val_batches=len(stage.held_out),
            num_sanity_val_steps=0,
            log_every_n_steps=min(10, stage.steps),
            logger=TensorBoardLogger(run, "tensorboard", stage.name, default_hp_metric=False),
            callbacks=[keeper, _Bar()] if settings.progress_bar else [keeper],
            enable_progress_bar=settings.progress_bar,
            enable_checkpointing=False,
            enable_model_summary=False,
        ).fit(stage, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True)
