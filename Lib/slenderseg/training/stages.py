"""Each stage of TGDM as a Lightning module."""

import copy
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, default_collate

from slenderseg.networks.devices import has_fast_bfloat16
from slenderseg.networks.sampling import grid_points
from slenderseg.networks.tgdm import TGDM, Prediction
from slenderseg.training.fitting import Lesson
from slenderseg.training.losses import box_loss, refiner_losses, segmenter_losses
from slenderseg.training.optimiser import MuonAdamW
from slenderseg.training.packs import Pack
from slenderseg.training.rendering import Sample, layers_of, rendered
from slenderseg.training.samples import DraftBatch, Drafts, Samples
from slenderseg.training.settings import TrainingSettings
from slenderseg.training.tube_samples import TubeSamples

_TUBES_A_CASE = 6


class Stage(Lesson):
    def __init__(
        self,
        name: str,
        network: TGDM,
        packs: list[Pack],
        chances: np.ndarray,
        held_out: list[Pack],
        settings: TrainingSettings,
        steps: int,
        rate: float,
    ) -> None:
        super().__init__(name, settings, steps, settings.batch_size or 1, rate)
        self.network, self.packs, self.chances = network, packs, chances
        self.held_out, self.held_out_count = held_out, len(held_out)
        for part, module in network.named_children():
            module.requires_grad_(part == name)

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        """Its own part only: another stage may have been trained further since."""
        prefix = f"network.{self.name}."
        own = {key.removeprefix(prefix): value for key, value in state_dict.items() if key.startswith(prefix)}
        return self.network.get_submodule(self.name).load_state_dict(own)

    def training_step(self, batch: Sample, _index: int) -> Tensor:
        if self.name == "locator":
            losses = {"box": box_loss(self.network.locator(batch["image"]), batch["share"])}
        else:
            prediction = self.network.segmenter(batch["image"])
            with torch.autocast(self.device.type, enabled=False):
                losses = segmenter_losses(prediction, batch | {"landmark_counts": self.network.segmenter.counts})
        return self.logged(losses)

    def logged(self, losses: dict[str, Tensor]) -> Tensor:
        total = torch.stack(list(losses.values())).sum()
        self.log_dict({f"{self.name}/{name}": loss for name, loss in losses.items()})
        self.log("loss", total, prog_bar=True)
        return total

    def validation_step(self, batch: Sample, _index: int) -> None:
        if self.name == "locator":
            found, truth = self.network.locator(batch["image"]) > 0, batch["share"] > 0.5
            score = 2 * (found & truth).sum() / (found.sum() + truth.sum())
        else:
            score = _mean_dice(self.network.segmenter(batch["image"]), batch)
        self.log("held_out_dice", score, prog_bar=True, batch_size=1)

    def configure_optimizers(self) -> Any:
        precision = torch.bfloat16 if has_fast_bfloat16(self.device) else torch.float32
        return MuonAdamW(getattr(self.network, self.name), self.rate, precision)

    def train_dataloader(self) -> DataLoader[Any]:
        return self.remaining(self.samples())

    def samples(self) -> Samples:
        seed = self.settings.seed if self.settings.augment else None
        return Samples(self.name, self.packs, self._on_cpu(), seed, self.chances, self.settings.implants)

    def val_dataloader(self) -> DataLoader[Sample]:
        return DataLoader(Samples(self.name, self.held_out, self._on_cpu()))

    def _on_cpu(self) -> TGDM:
        return copy.deepcopy(self.network).cpu()


class GpuSegmenterStage(Stage):
    """The workers only draft the samples, and the device renders them."""

    def train_dataloader(self) -> DataLoader[Any]:
        return self.remaining(Drafts(self.samples()), DraftBatch)

    def on_after_batch_transfer(self, batch: Any, _index: int) -> Sample:
        if not self.trainer.training:
            return batch
        # Each case is copied when it is needed: a few hundred would fill a small GPU.
        drafts = map(pickle.loads, batch.pickles)
        return default_collate([rendered(draft, layers_of(self.packs[case], self.device)) for case, draft in drafts])


def segmenter_stage_for(device: torch.device) -> type[Stage]:
    return GpuSegmenterStage if device.type == "cuda" else Stage


class RefinerStage(Stage):
    def training_step(self, batch: Sample, _index: int) -> Tensor:
        logits = self._logits(batch)
        with torch.autocast(self.device.type, enabled=False):
            return self.logged(refiner_losses(logits, batch))

    def validation_step(self, batch: Sample, _index: int) -> None:
        found, truth = self._logits(batch)[:, 0] > 0, batch["shares"][:, 0] > 0.5
        score = 2 * (found & truth).sum() / (found.sum() + truth.sum() + 1)
        self.log("held_out_dice", score, prog_bar=True, batch_size=1)

    def train_dataloader(self) -> DataLoader[Sample]:
        self.batch_size = _TUBES_A_CASE * (self.settings.batch_size or 1)
        windows, settings = self.network.preprocessing.windows_hu, self.settings
        samples = TubeSamples(self.packs, windows, settings.seed, settings.augment, self.chances, settings.implants)
        return self.remaining(samples)

    def val_dataloader(self) -> DataLoader[Sample]:
        samples = TubeSamples(self.held_out, self.network.preprocessing.windows_hu, 0, augment=False)
        return DataLoader(samples, max(1, len(samples) // max(1, self.held_out_count)))

    def _logits(self, batch: Sample) -> Tensor:
        assert self.network.refiner
        return self.network.refiner(batch["image"], batch["number"])


def _mean_dice(prediction: Prediction, batch: Sample) -> Tensor:
    """Over the cartilages of one sample, on the network's grid."""
    is_found, is_true = prediction.foreground[0, 0] > 0, batch["share"][0, 0] > 0.5
    either = is_found | is_true
    points = grid_points(either.shape[::-1], either.device)[either]
    numbers = torch.arange(1, 21, device=either.device)[:, None]
    found = (prediction.numbers_at(points[None])[0].argmax(-1) + 1 == numbers) & is_found[either]
    truth = (batch["labels"][0][either] == numbers) & is_true[either]
    return (2 * (found & truth).sum(1) / (found.sum(1) + truth.sum(1))).nanmean()
