"""What a training run can be told."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrainingSettings:
    preset: str = "default"
    steps: int = 8000
    locator_steps: int | None = None
    """By default 2000, or none when fine-tuning."""
    batch_size: int = 1
    learning_rate: float | None = None
    """By default 0.003, or 0.0005 when fine-tuning."""
    seed: int = 0
    start_from: Path | None = None
    validate: tuple[str, ...] = ()
    """Cases to hold out and score."""
    phantoms: int = 0
    """How many procedural chests to mix in. Together they make one sample in twenty."""
    augment: bool = True
    device: str = "auto"
    workers: int = 1
    checkpoint_every: int = 250
    progress_bar: bool = False
