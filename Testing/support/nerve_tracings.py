"""The traced corneal frames: `sh` for development, and `zx` for reporting only."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slenderseg.cartilage import curves
from slenderseg.nerves.morphometry import drawn
from support.data import FRAMES, ROOT


@dataclass(frozen=True)
class Traced:
    frame: Path
    lines: np.ndarray
    cnfl: float
    main_fibres: int


def traced_frames(subject, frames=FRAMES):
    traced = []
    for path in sorted((ROOT / "Resources" / "NerveTracings").glob(f"{subject}*.json")):
        fibres = json.loads(path.read_bytes())["fibres"]
        lines = [np.array(fibre["points"])[:, ::-1] for fibre in fibres]
        cnfl = sum(map(curves.length, lines)) * 0.4 / 384 / 0.16
        frame = frames / f"subject_{subject}" / f"{path.stem}.jpg"
        traced.append(Traced(frame, drawn(lines, (384, 384)), cnfl, sum(fibre["main"] for fibre in fibres)))
    return traced
