"""The three files of one frame's result."""

import io
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw

from slenderseg.errors import InputError
from slenderseg.io.folders import Writer, bytes_writer
from slenderseg.io.frames import Frame
from slenderseg.io.geometry import labels_on_grid, like
from slenderseg.io.segmentations import Segment, segments_in, write_segmentation
from slenderseg.io.volumes import read_volume
from slenderseg.nerves.listing import CENTERLINE, OVERLAY, SEGMENTATION
from slenderseg.nerves.morphometry import Nerves, drawn

MAIN_COLOUR, OTHER_COLOUR, BRANCH_COLOUR = (255, 70, 70), (255, 225, 60), (60, 220, 255)
_FRAME_TAG, _MODEL_TAG, _USE_TAG = "SlenderSeg.Frame", "SlenderSeg.ModelMask", "SlenderSeg.Use"
_MEASURED_TAG = "SlenderSeg.Measured"
_TERMINOLOGY = (
    "Segmentation category and type - DICOM master list~SCT^85756007^Tissue~SCT^119410002^Nerve"
    "~^^~Anatomic codes - DICOM master list~^^~^^"
)


@dataclass(frozen=True)
class Marking:
    """A frame's segment, and what a person has done to it."""

    mask: np.ndarray
    frame_checksum: str
    model_checksum: str
    """Of the mask as the model gave it."""
    use: bool | None = None
    """A person's choice to count the frame or to leave it out, which overrides its flags."""
    measured: str = ""
    """A stamp of the inputs and what they gave, so that a batch can resume."""

    @property
    def is_corrected(self) -> bool:
        return checksum_of(self.mask) != self.model_checksum


def checksum_of(mask: np.ndarray) -> str:
    return f"{zlib.crc32(np.packbits(mask).tobytes()):08x}"


def image_of_frame(values: np.ndarray) -> sitk.Image:
    """One unit a pixel, as Slicer loads a picture."""
    return sitk.GetImageFromArray(values[None].astype(np.uint8))


def nerve_segment(tags: dict[str, str] | None = None) -> Segment:
    colour = tuple(part / 255 for part in OTHER_COLOUR)
    return Segment("nerves", "corneal nerves", 1, colour=colour, tags={"TerminologyEntry": _TERMINOLOGY} | (tags or {}))


def frame_writers(base: Path, frame: Frame, marking: Marking, nerves: Nerves) -> dict[str, Writer]:
    """By file name. The pictures are compressed at once, in the caller's thread."""
    lines = Image.fromarray(frame.on_file_grid(drawn(nerves.fibres, frame.pixels.shape)) * np.uint8(255))
    labels, use = (
        image_of_frame(frame.on_file_grid(marking.mask)),
        {True: "yes", False: "no", None: "auto"}[marking.use],
    )
    tags = {_FRAME_TAG: marking.frame_checksum, _MODEL_TAG: marking.model_checksum, _USE_TAG: use}
    segment = nerve_segment(tags | ({_MEASURED_TAG: marking.measured} if marking.measured else {}))
    return {
        base.name + CENTERLINE: _png_writer(lines),
        base.name + OVERLAY: _png_writer(overlay(frame, nerves)),
        base.name + SEGMENTATION: lambda path: write_segmentation(path, labels, [segment]),
    }


def _png_writer(picture: Image.Image) -> Writer:
    picture.save(packed := io.BytesIO(), "PNG", compress_type=zlib.Z_RLE)
    return bytes_writer(packed.getvalue())


def read_marking(path: Path, frame: Frame) -> Marking:
    """Every segment in the file counts as nerve."""
    image = read_volume(path, is_picture=True)
    values = sitk.GetArrayViewFromImage(image)
    marked = like((values.any(axis=-1) if values.ndim > 3 else values != 0).astype(np.uint8), image)
    mask = sitk.GetArrayFromImage(labels_on_grid(marked, image_of_frame(frame.pixels)))[0] > 0
    if values.any() and not mask.any():
        raise InputError(f"{path} does not lie on its frame. Load the frame with a spacing of 1, and save it again.")
    tags = {key: value for segment in segments_in(image, path) for key, value in segment.tags.items()}
    use = {"yes": True, "no": False}.get(tags.get(_USE_TAG, ""))
    return Marking(
        mask, tags.get(_FRAME_TAG, frame.checksum), tags.get(_MODEL_TAG, ""), use, tags.get(_MEASURED_TAG, "")
    )


def overlay(frame: Frame, nerves: Nerves) -> Image.Image:
    picture = Image.fromarray(frame.on_file_grid(frame.pixels)).convert("RGB")
    draw = ImageDraw.Draw(picture)
    for is_main, fibre in sorted(zip(nerves.is_main, nerves.fibres, strict=True), key=lambda pair: pair[0]):
        draw.line(fibre[:, ::-1].round().ravel().tolist(), MAIN_COLOUR if is_main else OTHER_COLOUR)
    for y, x in nerves.branch_points.round().tolist():
        draw.ellipse((x - 2, y - 2, x + 2, y + 2), outline=BRANCH_COLOUR)
    return picture
