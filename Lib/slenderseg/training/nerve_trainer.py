"""Train NerveFormer on labelled frames, simulated ones, or both."""

import math
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from monai.losses import DiceLoss
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader

from slenderseg.errors import InputError
from slenderseg.nerves.simulator import simulate
from slenderseg.networks.devices import choose_device, has_fast_bfloat16
from slenderseg.networks.nerve_model_file import load_nerve_model, save_nerve_model
from slenderseg.networks.nerveformer import NERVE_PRESETS, NerveFormer
from slenderseg.progress import Progress
from slenderseg.training.fitting import MODEL_NAME, Lesson, claim, fit
from slenderseg.training.nerve_samples import Crops, LabelledFrame, labelled_frame, whole
from slenderseg.training.optimiser import MuonAdamW
from slenderseg.training.settings import TrainingSettings

PAPER_ENCODER = "timm/resnet34.a1_in1k"
_dice = DiceLoss(smooth_nr=1.0, smooth_dr=1.0, squared_pred=True, batch=True)


def nerve_loss(logits: Tensor, band: Tensor) -> Tensor:
    chances = logits.sigmoid()
    return 0.4 * F.mse_loss(chances, band) + 0.6 * _dice(chances, band)


class _NerveLesson(Lesson):
    def __init__(
        self, network: NerveFormer, crops: Crops, held_out: list[LabelledFrame], settings: TrainingSettings, rate: float
    ) -> None:
        super().__init__("network", settings, settings.steps, settings.batch_size or 8, rate)
        self.network, self.crops, self.held_out, self.held_out_count = network, crops, held_out, len(held_out)
        self.is_as_in_paper = _is_paper_sized(network)

    def training_step(self, batch: dict[str, Tensor], _index: int) -> Tensor:
        loss = nerve_loss(self.network(batch["contrast"]), batch["band"])
        self.log("loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch: dict[str, Tensor], _index: int) -> None:
        found, truth = self.network(batch["contrast"]) > 0, batch["band"] > 0.5
        dice = (2 * (found & truth).sum() + 1) / (found.sum() + truth.sum() + 1)
        self.log("held_out_dice", dice, prog_bar=True, batch_size=1)

    def configure_optimizers(self) -> Any:
        if self.is_as_in_paper:
            return torch.optim.Adam(self.network.parameters(), self.rate)
        return MuonAdamW(self.network, self.rate, torch.bfloat16 if has_fast_bfloat16(self.device) else torch.float32)

    def rate_share(self) -> float:
        cosine = (1 + math.cos(math.pi * self.global_step / self.steps)) / 2
        return cosine if self.is_as_in_paper else super().rate_share()

    def on_train_batch_start(self, batch: Any, index: int) -> None:
        super().on_train_batch_start(batch, index)
        # DEAM draws random numbers, which a resumed run must draw again.
        torch.manual_seed(self.settings.seed * 10**7 + self.global_step)

    def train_dataloader(self) -> DataLoader[dict[str, Tensor]]:
        return self.remaining(self.crops)

    def val_dataloader(self) -> DataLoader[Any]:
        return DataLoader([whole(frame) for frame in self.held_out])  # type: ignore[arg-type]


def train_nerves(
    frames: list[LabelledFrame],
    held_out: list[LabelledFrame],
    people: dict[str, list[str]],
    run: Path,
    settings: TrainingSettings,
    progress: Progress,
) -> Path:
    device = choose_device(settings.device, settings.rank.local).device
    torch.manual_seed(settings.seed)
    parent = load_nerve_model(settings.start_from) if settings.start_from else None
    network = parent.network if parent else _new_network(settings)
    rate = settings.learning_rate or (3e-4 if _is_paper_sized(network) else 5e-4 if parent else 4e-3)
    record: dict[str, Any] = people | {
        "frames": len(frames),
        "labels": zlib.crc32(b"".join(frame.band.tobytes() for frame in frames)),
        "simulated_frames": settings.phantoms,
        "preset": None if parent else settings.preset,
        "without": sorted(settings.without),
        "encoder": settings.encoder,
        "started_from": {"sha256": parent.sha256, "training": parent.training} if parent else None,
        "seed": settings.seed,
        "batch_size": (settings.batch_size or 8) * settings.rank.count,
        "learning_rate": rate,
        "augmented": settings.augment,
    }
    claim(run, record)
    simulated = []
    for index in range(settings.phantoms):
        progress("Simulating frames", index / settings.phantoms)
        made = simulate((settings.seed, index))
        simulated.append(labelled_frame(made.pixels, made.centerlines))
    crops = Crops(frames, simulated, 384 if _is_paper_sized(network) else 128, settings.seed, settings.augment)

    def save(steps_done: int) -> None:
        save_nerve_model(run / MODEL_NAME, network, record | {"steps": steps_done})

    fit(_NerveLesson(network, crops, held_out, settings, rate), run, device, save, progress)
    return run / MODEL_NAME


def _is_paper_sized(network: NerveFormer) -> bool:
    return network.architecture.widths == NERVE_PRESETS["paper"].widths


def _new_network(settings: TrainingSettings) -> NerveFormer:
    sizes = NERVE_PRESETS[settings.preset]
    sizes = replace(
        sizes,
        points=sizes.points * ("tda" not in settings.without),
        memory=sizes.memory * ("tea" not in settings.without),
    )
    source = settings.encoder or (PAPER_ENCODER if settings.preset == "paper" else "none")
    if source == "none":
        return NerveFormer(sizes).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    try:
        tensors = load_file(source if Path(source).is_file() else _downloaded(source))
        blocks = [{key.split(".")[1] for key in tensors if key.startswith(f"layer{stage}.")} for stage in range(1, 5)]
        network = NerveFormer(replace(sizes, blocks=tuple(map(len, blocks))))
        network.encoder.take_weights(tensors)
    except (SafetensorError, RuntimeError, KeyError) as error:
        raise InputError(f"{source} is no ResNet18 or ResNet34 in safetensors, or the preset is not paper.") from error
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _downloaded(name: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(name, "model.safetensors")
    except Exception as error:  # the hub's client raises many kinds
        raise InputError(
            f"{name} is no file, and could not be downloaded from Hugging Face. "
            "Give its model.safetensors with --encoder, or --encoder none for random weights."
        ) from error
