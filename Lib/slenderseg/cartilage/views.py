"""Pictures of a CT with its cartilages outlined. The patient's right is on the left, as on a light box."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import IGNORED, NAMES, colour_of, tint_of
from slenderseg.cartilage.measures import Cartilage, points_along
from slenderseg.cartilage.tracing import outward_from
from slenderseg.cartilage.unfolding import NOMINAL_RADIUS_MM, ChestWall, wall_through
from slenderseg.io.geometry import sample

_TITLE_PIXELS = 20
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
    font, draw = ImageFont.load_default(size), ImageDraw.Draw(picture)
    # Kept inside the picture, since a name that is cut off loses its side or its doubt.
    left, _, right, _ = draw.textbbox(at, text, font, anchor)
    at = at[0] + max(-left, min(0, picture.width - right)), at[1]
    draw.text(at, text, colour, font, anchor, stroke_width=1 + size // 18, stroke_fill="black")


def rgb_of(name: str, light: bool = False) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in (tint_of if light else colour_of)(name))


@dataclass(frozen=True)
class WallPicture:
    picture: Image.Image
    wall: ChestWall
    columns_mm: np.ndarray
    rows_mm: np.ndarray

    def place_of(self, column: float, row: float) -> tuple[float, float]:
        """A pixel as (across, z) on the wall."""
        across, z = (
            axis[0] + at * (axis[1] - axis[0]) for axis, at in ((self.columns_mm, column), (self.rows_mm, row))
        )
        return float(across), float(z)

    def pixels_of(self, points_mm: np.ndarray) -> np.ndarray:
        across, z, _ = self.wall.from_world(points_mm)
        pairs = ((self.columns_mm, across), (self.rows_mm, z))
        return np.stack([(at - axis[0]) / (axis[1] - axis[0]) for axis, at in pairs], axis=1)


def unfolded_view(ct: sitk.Image, labels: sitk.Image, found: list[Cartilage], size: tuple[int, int]) -> WallPicture:
    points = points_along(found)
    wall = wall_through(points)
    # Measured on the wall itself, so that a child's chest is not drawn wider than it is.
    shrink = float(np.hypot(*(points[:, :2] - wall.axis_xy_mm).T).mean()) / NOMINAL_RADIUS_MM
    across, z, _ = wall.from_world(points)
    columns, rows = _frame(across * shrink, z, size)
    columns, rows, step = columns / shrink, rows[::-1], 1 + size[0] // 800
    surface = wall.to_world(columns[None, ::step], rows[::step, None])
    picture = _outlined(sample(ct, surface), sample(labels, surface, 0, order=0), step)
    view = WallPicture(titled(picture, "Chest wall, unfolded, from the front"), wall, columns, rows)
    for cartilage in found:
        pixels, is_left = view.pixels_of(points_along([cartilage])), cartilage.name[0] == "L"
        ImageDraw.Draw(picture).line(pixels.ravel().tolist(), rgb_of(cartilage.name))
        at = pixels[0, 0] + (10 if is_left else -10), pixels[0, 1] - 4
        text = cartilage.name + "?" * bool(cartilage.doubts)
        write_text(picture, at, text, 9 + size[0] // 90, rgb_of(cartilage.name, light=True), "lm" if is_left else "rm")
    return view


def straightened_view(
    ct: sitk.Image, labels: sitk.Image, name: str, line_mm: np.ndarray, axis_xy_mm: np.ndarray, size: tuple[int, int]
) -> Image.Image:
    """One cartilage laid straight, face on above and edge on below."""
    line = curves.spline_through(line_mm)
    is_left = name[0] == "L"
    line = curves.evenly_spaced(curves.extended(line, max(15, (130 - len(line)) // 2)), size[0])[
        :: -1 if is_left else 1
    ]
    pixel_mm = curves.length(line) / size[0]
    _, through, across = curves.frames(line, outward_from(axis_xy_mm, line))
    seam = (size[1] + _TITLE_PIXELS) // 2
    offsets = (np.arange(size[1]) - (seam + _TITLE_PIXELS) / 2)[:, None, None] * pixel_mm
    points = np.concatenate(
        [line - offsets[:seam] * across * np.sign(across[:, 2].sum()), line - offsets[_TITLE_PIXELS:seam] * through]
    )
    picture = _outlined(sample(ct, points), sample(labels, points, 0, order=0), 1)
    draw = ImageDraw.Draw(picture)
    draw.line((0, seam, size[0], seam), "black", 3)
    draw.line((size[0] / 2 - 5 / pixel_mm, size[1] - 5, size[0] / 2 + 5 / pixel_mm, size[1] - 5), "white", 2)
    write_text(picture, (size[0] / 2 + 5 / pixel_mm + 5, size[1] - 2), "10 mm", 11, "white", "ld")
    for (x, anchor), end in zip(
        ((6, "ld"), (size[0] - 6, "rd")), ("rib", "sternum or tip")[:: -1 if is_left else 1], strict=True
    ):
        write_text(picture, (x, size[1] - 2), end, 12, "white", anchor)
    return titled(picture, f"{name}, straightened: face on, and edge on")


def axial_view(
    ct: sitk.Image, labels: sitk.Image, found: list[Cartilage], z: float, size: tuple[int, int]
) -> Image.Image:
    points = points_along(found)
    x, y = _frame(points[:, 0], points[:, 1], size)
    plane = np.stack(np.broadcast_arrays(x[None, ::2], y[::2, None], z), axis=-1)
    return titled(_outlined(sample(ct, plane), sample(labels, plane, 0, order=0), 2), f"Axial, S {z:.0f} mm")


def _frame(across: np.ndarray, down: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Millimetres at each column and row of a picture that shows all these places, clear of its title."""
    pixel_mm = max((np.ptp(across) + 70) / size[0], (np.ptp(down) + 30) / (size[1] - 2 * _TITLE_PIXELS))
    columns, rows = (
        (places.min() + places.max()) / 2 + (np.arange(count) - count / 2) * pixel_mm
        for places, count in zip((across, down), size, strict=True)
    )
    return columns, rows


def _outlined(hu: np.ndarray, labels: np.ndarray, zoom: int) -> Image.Image:
    grey = Image.fromarray(np.interp(hu, _WINDOW_HU, (0, 255)).astype(np.uint8))
    pixels = np.array(grey.resize((zoom * grey.width, zoom * grey.height), Image.Resampling.BICUBIC).convert("RGB"))
    numbers = labels.astype(np.uint8).repeat(zoom, axis=0).repeat(zoom, axis=1)
    edge = (numbers > 0) & (ndimage.morphological_gradient(numbers, size=3) > 0)
    pixels[edge] = _PALETTE[numbers[edge]]
    return Image.fromarray(pixels)


def titled(picture: Image.Image, title: str) -> Image.Image:
    ImageDraw.Draw(picture).rectangle((0, 0, picture.width, _TITLE_PIXELS), "black")
    write_text(picture, (picture.width / 2, _TITLE_PIXELS / 2), title, 14, "white", "mm")
    write_text(picture, (8, 0), "R", 12 + picture.width // 60, "white")
    write_text(picture, (picture.width - 8, 0), "L", 12 + picture.width // 60, "white", "ra")
    return picture
