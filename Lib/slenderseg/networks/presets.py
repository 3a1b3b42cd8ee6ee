"""The sizes of TGDM. Grids are (x, y, z): left, posterior, superior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

REFINER_WIDTHS = (16, 32, 64)


@dataclass(frozen=True)
class Architecture:
    grid: tuple[int, ...]
    widths: tuple[int, ...]
    blocks: int
    mamba_width: int
    landmark_counts: tuple[int, ...]
    """For cartilages 1 to 10, the same on both sides."""
    psm_rounds: int
    guide_decoder: bool
    """PSM and GDM act in the decoder, whose features see the whole chest, and not on the first feature map."""
    split_head: bool
    """A foreground head, coarser numbering heads and coordinate inputs, in place of one 21-class head."""
    locator_widths: tuple[int, ...] = (16, 24, 32, 48)
    refiner_widths: tuple[int, ...] = ()
    """Empty for a model without the fine pass."""


@dataclass(frozen=True)
class Preprocessing:
    windows_hu: tuple[tuple[float, ...], ...]
    locator_windows_hu: tuple[tuple[float, ...], ...] = ((-100, 400), (-1000, 600))
    voxel_mm: float = 1.5
    """The CT is averaged down to this before it is sampled."""
    fine_voxel_mm: float = 1.0
    locator_voxel_mm: float = 4.5
    locator_grid: int = 64
    locator_field_mm: float = 480.0
    box_margin: float = 0.07
    """Added to each side of the predicted box, as a share of its longest edge."""


PRESETS = {
    "paper": (
        Architecture(
            grid=(128, 128, 128),
            widths=(32, 64, 128, 256),
            blocks=3,
            mamba_width=128,
            landmark_counts=(20, 20, 23, 26, 33, 46, 60, 46, 35, 25),
            psm_rounds=1,
            guide_decoder=False,
            split_head=False,
        ),
        Preprocessing(windows_hu=((0, 350),)),
    ),
    "default": (
        Architecture(
            grid=(144, 80, 128),
            widths=(16, 48, 64, 96),
            blocks=2,
            mamba_width=48,
            landmark_counts=(10, 10, 12, 13, 17, 23, 30, 23, 18, 12),
            psm_rounds=3,
            guide_decoder=True,
            split_head=True,
            refiner_widths=REFINER_WIDTHS,
        ),
        Preprocessing(windows_hu=((-40, 220), (-1000, 800))),
    ),
}


def with_counts_for(architecture: Architecture, lengths_mm: Sequence[float]) -> Architecture:
    """Equation 5: landmark counts in proportion to the lengths of cartilages 1 to 10, within the preset's range."""
    fewest, most = min(architecture.landmark_counts), max(architecture.landmark_counts)
    shortest, spread = min(lengths_mm), max(max(lengths_mm) - min(lengths_mm), 1e-6)
    counts = tuple(round(fewest + (length - shortest) / spread * (most - fewest)) for length in lengths_mm)
    return replace(architecture, landmark_counts=counts)
