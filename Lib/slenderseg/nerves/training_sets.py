"""Add a checked frame to a folder that the trainer reads as it is."""

import hashlib
from pathlib import Path

from PIL import Image

from slenderseg.io.folders import write_together
from slenderseg.io.frames import Frame
from slenderseg.nerves.morphometry import Nerves, drawn
from slenderseg.nerves.scale import resized, working_shape


def add_frame(folder: Path, frame: Frame, nerves: Nerves, person: str, um_per_pixel: float) -> Path:
    """Names are hashes, so that a person's frames stay together and nobody is named. Adding it again replaces it."""
    name, shape = (
        hashlib.sha256(frame.pixels.tobytes()).hexdigest()[:12],
        working_shape(frame.pixels.shape, um_per_pixel),
    )
    place = folder / hashlib.sha256(person.encode(errors="replace")).hexdigest()[:12]
    zoom = shape[0] / len(frame.pixels)
    pictures = {
        f"{name}.png": resized(frame.pixels, shape).round().astype("uint8"),
        f"{name}.label.png": 255
        * drawn([(fibre + 0.5) * zoom - 0.5 for fibre in nerves.fibres], shape).astype("uint8"),
    }
    write_together(place, {file: Image.fromarray(values).save for file, values in pictures.items()})
    for earlier in folder.glob(f"*/{name}.*"):
        if earlier.parent != place:
            earlier.unlink()
    return place / f"{name}.png"
