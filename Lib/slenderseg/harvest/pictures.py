"""Pictures of a plan on the patient's own anatomy. The patient's right is on the left, as on a light box."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw
from scipy import ndimage

from slenderseg.cartilage.anatomy import number_of
from slenderseg.cartilage.views import titled, unfolded_view, write_text
from slenderseg.harvest import outline
from slenderseg.harvest.chest import Girth
from slenderseg.harvest.meshes import Mesh
from slenderseg.harvest.pieces import Layout
from slenderseg.harvest.planning import Plan
from slenderseg.harvest.plate import PIXEL_MM, Plate
from slenderseg.harvest.wording import colour_of_piece
from slenderseg.io.geometry import sample

_WIDTH = 1100
_TOP_PIXELS = 44


def front_picture(plan: Plan, meshes: dict[str, Mesh]) -> Image.Image:
    """All cartilages as the surgeon faces them, with the pieces, the cuts and what they are measured from."""
    site, notch = plan.site, plan.site.notch_mm
    marks = np.vstack([*(donor.solid.points_mm for donor in site.donors.values()), *([] if notch is None else [notch])])
    low, high = marks.min(axis=0) - (24, 0, 12), marks.max(axis=0) + (24, 0, 6)
    pixel_mm = max((high[0] - low[0]) / _WIDTH, (high[2] - low[2]) / 820)
    left = (low[0] + high[0] - _WIDTH * pixel_mm) / 2

    def pixels_of(points: np.ndarray) -> np.ndarray:
        return np.stack([points[..., 0] - left, high[2] - points[..., 2]], axis=-1) / pixel_mm + (0, _TOP_PIXELS)

    image = Image.new("RGB", (_WIDTH, int((high[2] - low[2]) / pixel_mm) + _TOP_PIXELS), "white")
    draw = ImageDraw.Draw(image, "RGBA")
    voxel = np.array(site.ct.GetSpacing())[[0, 2]] / pixel_mm / 2
    for donor in site.donors.values():
        for centre in np.unique(pixels_of(donor.solid.points_mm).round(), axis=0):
            draw.rectangle((*(centre - voxel), *(centre + voxel)), "#cfcfcf")
    for donor in site.donors.values():
        x, y = pixels_of(donor.line.points_mm[0])
        is_left = donor.name[0] == "L"
        draw.text(
            (x + (26 if is_left else -26), y), donor.name, "black", anchor="lm" if is_left else "rm", font_size=20
        )
    _paint(image, plan, {name: pixels_of(mesh.points_mm)[mesh.triangles] for name, mesh in meshes.items()})
    if site.midline.is_known:
        ends = np.array([(site.midline.x_at(z), 0, z) for z in (low[2], high[2])], float)
        draw.line(pixels_of(ends).ravel().tolist(), "#555555", 1)
        draw.text(tuple(pixels_of(ends[0]) + (6, -4)), "midline", "black", anchor="ld", font_size=16)
    if notch is not None:
        x, y = pixels_of(notch)
        draw.ellipse((x - 5, y - 5, x + 5, y + 5), "black")
        draw.text((x + 10, y - 4), "sternal notch", "black", anchor="ld", font_size=16)
    _draw_cuts(image, plan, [pixels_of(bar) for bar in _cut_bars(plan)])
    for x, anchor, side in ((0, "la", "patient's RIGHT"), (_WIDTH, "ra", "patient's LEFT")):
        draw.text((x, _TOP_PIXELS), side, "black", anchor=anchor, font_size=30)
    return titled(image, "The cartilages from the front")


def wall_picture(plan: Plan, meshes: dict[str, Mesh]) -> Image.Image:
    site = plan.site
    lower = [cartilage for cartilage in site.findings.found if number_of(cartilage.name) >= 5] or site.findings.found
    view = unfolded_view(site.ct, site.labels, lower, (_WIDTH, 480))
    _paint(view.picture, plan, {name: view.pixels_of(m.points_mm)[m.triangles] for name, m in meshes.items()}, 90)
    _draw_cuts(view.picture, plan, [view.pixels_of(bar) for bar in _cut_bars(plan)])
    return view.picture


def base_picture(plan: Plan, plate: Plate, layout: Layout) -> Image.Image:
    """The flattened cartilages from outside: darker is thicker, and red is calcified."""
    zoom, whole = 3, plate.thicknesses_mm
    grey = np.where(whole > 0, 225 - 11 * np.minimum(whole, 10), 255)[..., None]
    calcified = ((whole - plate.clear_mm) / np.maximum(whole, 1))[..., None]
    colours = ndimage.zoom(grey * (1 - calcified) + calcified * (200, 30, 30), (zoom, zoom, 1), order=1)
    # Seen from outside, with the sternum on the side where the front picture has it.
    flips = np.array([plan.side == "L", (plan.side == "L") != plate.is_right_handed])
    colours = np.flip(colours, tuple(np.flatnonzero(flips)))
    image = Image.new("RGB", (max(len(colours), 620), colours.shape[1] + _TOP_PIXELS), "white")
    corner = ((image.width - len(colours)) // 2, _TOP_PIXELS)
    image.paste(Image.fromarray(colours.swapaxes(0, 1).astype(np.uint8)), corner)
    edge = outline.laid(outline.unit_outline(), layout.height_mm, layout.width_mm, layout.pose) * zoom / PIXEL_MM
    edge = np.where(flips, np.array(colours.shape[:2]) - edge, edge) + corner
    ImageDraw.Draw(image).line(edge.ravel().tolist(), colour_of_piece(0), 4, "curve")
    return titled(image, f"The base on {' and '.join(donor.name for donor in plate.donors)}, laid flat, from the front")


def girth_picture(plan: Plan, girth: Girth) -> Image.Image:
    low, high = girth.tape_mm.min(axis=0) - (15, 35, 0), girth.tape_mm.max(axis=0) + 10
    x, y = np.meshgrid(np.arange(low[0], high[0]), np.arange(low[1], high[1]))
    hu = sample(plan.site.ct, np.stack([x, y, np.full_like(x, low[2])], axis=-1))
    image = Image.fromarray(np.interp(hu, (-400, 400), (0, 255)).astype(np.uint8)).convert("RGB")
    ImageDraw.Draw(image).line((girth.tape_mm - low)[:, :2].ravel().tolist(), "#ffbe46", 2)
    return titled(image, "The tape at the xiphoid")


def _paint(image: Image.Image, plan: Plan, triangles: dict[str, np.ndarray], opacity: int = 210) -> None:
    for index, piece in enumerate(plan.pieces):
        if (corners := triangles.get(piece.name)) is not None:
            # Dots all over each triangle are far quicker than drawing ten thousand polygons.
            count = int(np.percentile(np.ptp(corners, axis=1), 90)) + 1
            shares = np.array([(a, b, count - a - b) for a in range(count + 1) for b in range(count + 1 - a)]) / count
            x, y = np.clip(shares @ corners, 0, np.subtract(image.size, 1)).reshape(-1, 2).T.round().astype(int)
            mask = np.zeros(image.size[::-1], np.uint8)
            mask[y, x] = opacity
            closed = Image.fromarray(ndimage.grey_closing(mask, 3))
            image.paste(ImageColor.getrgb(colour_of_piece(index)), mask=closed)


def _cut_bars(plan: Plan) -> list[np.ndarray]:
    """A line across the cartilage at each cut."""
    bars = []
    for cut in plan.cuts:
        donor = plan.site.donors[cut.cartilage]
        station = int(np.abs(donor.along_mm - cut.along_mm).argmin())
        across = donor.frames[2][station] * (donor.widths_mm[station] / 2 + 1)
        bars.append(cut.point_mm + np.outer((-1, 1), across))
    return bars


def _draw_cuts(image: Image.Image, plan: Plan, bars: list[np.ndarray]) -> None:
    draw, numbers = ImageDraw.Draw(image), dict[tuple[float, ...], list[str]]()
    for cut, bar in zip(plan.cuts, bars, strict=True):
        draw.line(bar.ravel().tolist(), "white", 6)
        draw.line(bar.ravel().tolist(), "#c00000", 3)
        numbers.setdefault(tuple(bar.mean(axis=0).round()), []).append(str(cut.number))
    for (x, y), shared in numbers.items():
        write_text(image, (x, y), ",".join(shared), 19, "white", "mm")
