"""Pictures of a CT with its cartilages outlined. The patient's right is on the left, as on a light box."""

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from slenderseg.cartilage.anatomy import IGNORED, NAMES, colour_of
from slenderseg.cartilage.measures import Cartilage
from slenderseg.cartilage.unfolding import NOMINAL_RADIUS_MM, unfold, wall_through
from slenderseg.io.geometry import sample

_WINDOW_HU = (-120, 320)
_PALETTE = np.zeros((256, 3))
_PALETTE[1 : len(NAMES) + 1] = [np.multiply(colour_of(name), 255) for name in NAMES]
_PALETTE[IGNORED] = 150


def write_text(
    picture: Image.Image,
    at: tuple[float, float],
    text: str,
    size: int,
    colour: str | tuple[int, ...],
    anchor: str = "la",
) -> None:
    font = ImageFont.load_default(size)
    ImageDraw.Draw(picture).text(at, text, colour, font, anchor, stroke_width=1 + size // 14, stroke_fill="black")


def rgb_of(name: str) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colour_of(name))


def unfolded_view(ct: sitk.Image, labels: sitk.Image, found: list[Cartilage], size: tuple[int, int]) -> Image.Image:
    points = _points_of(found)
    wall = wall_through(points)
    # Measured on the wall itself, so that a child's chest is not drawn wider than it is.
    shrink = float(np.hypot(*(points[:, :2] - wall.axis_xy_mm).T).mean()) / NOMINAL_RADIUS_MM
    across, z, _ = wall.from_world(points)
    columns, rows, pixel_mm = _frame(across * shrink, z, size)
    columns, rows = columns / shrink, rows[::-1]
    surface = wall.to_world(columns[None, ::2], rows[::2, None])
    picture = _outlined(unfold(ct, wall, columns[::2], rows[::2], slab_mm=1), sample(labels, surface, 0, order=0))
    for cartilage in found:
        line = _points_of([cartilage])
        across, z, _ = wall.from_world(line)
        pixels = np.stack([(across - columns[0]) * shrink, rows[0] - z], axis=1) / pixel_mm
        ImageDraw.Draw(picture).line(pixels.ravel().tolist(), rgb_of(cartilage.name))
        is_left = cartilage.name[0] == "L"
        at = pixels[0, 0] + (10 if is_left else -10), pixels[0, 1] - 4
        text = cartilage.name + "?" * bool(cartilage.doubts)
        write_text(picture, at, text, 19, rgb_of(cartilage.name), "lm" if is_left else "rm")
    return _titled(picture, "Chest wall, unfolded, from the front")


def axial_view(
    ct: sitk.Image, labels: sitk.Image, found: list[Cartilage], z: float, size: tuple[int, int]
) -> Image.Image:
    points = _points_of(found)
    x, y, _ = _frame(points[:, 0], points[:, 1], size)
    plane = np.stack(np.broadcast_arrays(x[None, ::2], y[::2, None], z), axis=-1)
    return _titled(_outlined(sample(ct, plane), sample(labels, plane, 0, order=0)), f"Axial, S {z:.0f} mm")


def _points_of(found: list[Cartilage]) -> np.ndarray:
    return np.vstack([np.asarray(c.centre_mm) if c.centerline_mm is None else c.centerline_mm for c in found])


def _frame(across: np.ndarray, down: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, float]:
    """Millimetres at each column and row of a picture that shows all these places."""
    pixel_mm = max((np.ptp(across) + 70) / size[0], (np.ptp(down) + 50) / size[1])
    columns, rows = (
        (places.min() + places.max()) / 2 + (np.arange(count) - count / 2) * pixel_mm
        for places, count in zip((across, down), size, strict=True)
    )
    return columns, rows, float(pixel_mm)


def _outlined(hu: np.ndarray, labels: np.ndarray) -> Image.Image:
    """At twice the size of the arrays."""
    grey = Image.fromarray(np.interp(hu, _WINDOW_HU, (0, 255)).astype(np.uint8))
    pixels = np.array(grey.resize((2 * grey.width, 2 * grey.height), Image.Resampling.BICUBIC).convert("RGB"))
    numbers = labels.astype(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    edge = (numbers > 0) & (ndimage.morphological_gradient(numbers, size=3) > 0)
    pixels[edge] = _PALETTE[numbers[edge]]
    return Image.fromarray(pixels)


def _titled(picture: Image.Image, title: str) -> Image.Image:
    write_text(picture, (picture.width / 2, 6), title, 15, "white", "ma")
    write_text(picture, (10, 6), "R", 30, "white")
    write_text(picture, (picture.width - 10, 6), "L", 30, "white", "ra")
    return picture
