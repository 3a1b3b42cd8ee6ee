"""What a training run can be told."""

from dataclasses import dataclass
from pathlib import Path

from slenderseg.errors import InputError
from slenderseg.ranks import ALONE, Rank, launched_rank


@dataclass(frozen=True)
class TrainingSettings:
    preset: str = "default"
    steps: int = 8000
    locator_steps: int | None = None
    """By default 2000, or none when fine-tuning."""
    batch_size: int | None = None
    """By default one CT, or eight crops of frames."""
    learning_rate: float | None = None
    """By default one that suits the network, and lower when fine-tuning."""
    seed: int = 0
    start_from: Path | None = None
    validate: tuple[str, ...] = ()
    """Cases to hold out and score; for nerves, people."""
    phantoms: int = 0
    """How many procedural chests to mix in, as one sample in twenty; or simulated frames, as one in four."""
    augment: bool = True
    device: str = "auto"
    workers: int = 1
    checkpoint_every: int = 250
    progress_bar: bool = False
    without: tuple[str, ...] = ()
    """The parts of NerveFormer to leave out: tda, tea."""
    encoder: str | None = None
    """A ResNet for NerveFormer to start from: a file, a name on Hugging Face, or none."""
    refiner_steps: int | None = None
    """Of TGDM's fine pass. By default as many as `steps`, if the model has one; any number above 0 gives it one."""
    distributed: bool = False
    """Train one model with the other ranks of torchrun or srun. Each takes `batch_size` samples a step."""
    implants: bool = False
    """Draw drains, catheters, pectus bars and sternal wires into some of TGDM's samples."""

    @property
    def rank(self) -> Rank:
        return launched_rank() if self.distributed else ALONE


def check_settings(settings: TrainingSettings) -> None:
    if settings.preset not in ("default", "paper"):
        raise InputError(f"{settings.preset!r} is not a preset. Give default or paper.")
    if settings.implants and not settings.augment:
        raise InputError("Implants are a part of augmentation. Turn that on, or leave them out.")
    lowest = {
        "steps": 1,
        "batch_size": 1,
        "checkpoint_every": 1,
        "seed": 0,
        "workers": 0,
        "phantoms": 0,
        "refiner_steps": 0,
    }
    for name, least in (lowest | {"locator_steps": 0 if settings.start_from else 1}).items():
        if (value := getattr(settings, name)) is not None and value < least:
            raise InputError(f"{name.replace('_', ' ').capitalize()} cannot be {value}. Give {least} or more.")
    if settings.learning_rate is not None and not 0 < settings.learning_rate < 1:
        raise InputError(f"The learning rate cannot be {settings.learning_rate}. Give one between 0 and 1.")
