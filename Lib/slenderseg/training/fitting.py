"""The loop that both networks train in: resuming, checkpoints, logs and the progress bar."""

import json
import logging
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch.utils.data import DataLoader, Dataset, Sampler

from slenderseg.errors import InputError
from slenderseg.io.folders import text_writer, write_whole
from slenderseg.networks.devices import has_fast_bfloat16
from slenderseg.progress import Progress
from slenderseg.ranks import Rank
from slenderseg.training.distribution import strategy_for
from slenderseg.training.settings import TrainingSettings

MODEL_NAME = "model.safetensors"


class _Remaining(Sampler[int]):
    """One epoch is the whole run. Lightning counts the batches that were done, so the length stays whole."""

    def __init__(self, done: int, steps: int, batch_size: int, rank: Rank) -> None:
        self.done, self.steps, self.batch_size, self.rank = done, steps, batch_size, rank

    def __len__(self) -> int:
        return self.steps * self.batch_size

    def __iter__(self) -> Iterator[int]:
        for batch in self.rank.share_of(range(self.done * self.rank.count, self.steps * self.rank.count)):
            yield from range(batch * self.batch_size, (batch + 1) * self.batch_size)


class Lesson(LightningModule):
    """One network, or one stage of it, for a number of steps."""

    def __init__(self, name: str, settings: TrainingSettings, steps: int, batch_size: int, rate: float) -> None:
        super().__init__()
        self.name, self.settings, self.steps, self.batch_size, self.rate = name, settings, steps, batch_size, rate
        self.held_out_count = 0

    def rate_share(self) -> float:
        """A function of the step alone, so that a run can be resumed with more or fewer steps."""
        warming, cooling = (self.global_step + 1) / min(100, self.steps / 5), 1.5 * (1 - self.global_step / self.steps)
        return min(1, warming, cooling)

    def on_train_batch_start(self, _batch: Any, _index: int) -> None:
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.rate * self.rate_share()

    def remaining(self, samples: Dataset[Any], collate: Callable[[list[Any]], Any] | None = None) -> DataLoader[Any]:
        order = _Remaining(self.global_step, self.steps, self.batch_size, self.settings.rank)
        return DataLoader(
            samples, self.batch_size, sampler=order, num_workers=self.settings.workers, collate_fn=collate
        )


def claim(run: Path, record: dict[str, Any]) -> None:
    """Refuse to go on from checkpoints that another training left."""
    path = run / "run.json"
    if path.exists() and any(run.glob("*.ckpt")):
        before = json.loads(path.read_bytes())
        if changed := [key for key in record if before.get(key) != record[key]]:
            raise InputError(f"{run} holds a run with other {changed[0].replace('_', ' ')}. Choose a new folder.")
        return
    write_whole(path, text_writer(json.dumps(record, indent=1)))


class _Keeper(Callback):
    """Writes the checkpoint and the model, and reports progress."""

    def __init__(self, checkpoint: Path, save: Callable[[int], None] | None, progress: Progress) -> None:
        self.checkpoint, self.save, self.progress = checkpoint, save, progress

    def on_train_batch_start(self, trainer: Trainer, lesson: LightningModule, *_: Any) -> None:
        assert isinstance(lesson, Lesson)
        if trainer.global_step and trainer.global_step % lesson.settings.checkpoint_every == 0:
            self.on_train_end(trainer, lesson)
        self.progress(f"Training the {lesson.name}", trainer.global_step / lesson.steps)

    def on_train_end(self, trainer: Trainer, _lesson: LightningModule) -> None:
        partial = self.checkpoint.with_suffix(".partial")
        trainer.save_checkpoint(partial)
        if trainer.is_global_zero:
            partial.replace(self.checkpoint)
            if self.save:
                self.save(trainer.global_step)
        trainer.strategy.barrier()


class _Bar(TQDMProgressBar):
    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        # Lightning sets the bar's length when an epoch starts, which a resumed run is already past.
        super().on_train_start()
        self.train_progress_bar.reset(trainer.max_steps)
        self.train_progress_bar.initial = self.train_progress_bar.n = trainer.global_step


def fit(
    lesson: Lesson, run: Path, device: torch.device, save: Callable[[int], None] | None, progress: Progress
) -> None:
    """Goes on from the lesson's checkpoint in `run`, if there is one. `save` is given the steps done."""
    settings, rank, checkpoint = lesson.settings, lesson.settings.rank, run / f"{lesson.name}.ckpt"
    if checkpoint.exists():
        state = torch.load(checkpoint, "cpu", weights_only=True)
        if state["global_step"] >= lesson.steps:
            lesson.load_state_dict(state["state_dict"])
            if save and rank.index == 0:
                save(state["global_step"])
            return
    keeper = _Keeper(checkpoint, save, progress)
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        # Lightning's advice is about loaders that cannot resume and about worker counts; neither applies.
        warnings.filterwarnings("ignore", module="lightning")
        Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            strategy=strategy_for(rank, device) if rank.count > 1 else "auto",
            plugins=None if rank.count > 1 else [LightningEnvironment()],
            use_distributed_sampler=False,
            precision="bf16-mixed" if has_fast_bfloat16(device) else "32-true",
            benchmark=device.type == "cuda",
            max_steps=lesson.steps,
            max_epochs=-1,
            gradient_clip_val=2.0,
            val_check_interval=min(settings.checkpoint_every, lesson.steps),
            limit_val_batches=lesson.held_out_count,
            num_sanity_val_steps=0,
            log_every_n_steps=min(10, lesson.steps),
            logger=TensorBoardLogger(run, "tensorboard", lesson.name, default_hp_metric=False),
            callbacks=[keeper, _Bar()] if settings.progress_bar else [keeper],
            enable_progress_bar=settings.progress_bar,
            enable_checkpointing=False,
            enable_model_summary=False,
        ).fit(lesson, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True)
