"""The clinical measures of one frame. `docs/nerve-measures.md` defines each."""

import math
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from slenderseg.cartilage import curves
from slenderseg.nerves.graph import graph_of
from slenderseg.nerves.scale import FRAME_PX, HRT_UM_PER_PIXEL, is_mosaic
from slenderseg.nerves.thinning import thinned
from slenderseg.nerves.view import View

_MM_PER_PIXEL = HRT_UM_PER_PIXEL / 1000
_NEAR_BORDER = 0.1
_OFFSETS_PX = np.arange(-9, 9.1, 0.5)


@dataclass(frozen=True)
class NerveMeasures:
    """None where a measure does not apply. The standard names carry no unit; the docs give each."""

    cnfl: float = 0.0
    cnfd: float | None = 0.0
    cnbd: float | None = 0.0
    ctbd: float = 0.0
    cnfa: float = 0.0
    cnfw: float | None = 0.0
    cnfrd: float = 0.0
    tortuosity: float | None = 0.0
    width_um: float = 0.0
    area_mm2: float = 0.0
    main_fibres: int | None = 0
    branch_points: int = 0


@dataclass(frozen=True)
class Nerves:
    """Points are (row, column) on the frame's own grid."""

    measures: NerveMeasures
    fibres: list[np.ndarray]
    is_main: list[bool]
    branch_points: np.ndarray


def measure_nerves(view: View, mask: np.ndarray) -> Nerves:
    """`mask` is on the frame's own grid."""
    frame, um_per_pixel, way = view.frame, view.um_per_pixel, view.way
    pixels, imaged, shape = view.pixels, view.imaged, view.pixels.shape
    graph = graph_of(view.from_frame(mask) & imaged, ndimage.uniform_filter(np.sinh(view.contrast), 5))
    mosaic, area = is_mosaic(frame.pixels.shape, um_per_pixel), frame.imaged.sum() * (um_per_pixel / 1000) ** 2
    is_long = [math.dist(fibre[0], fibre[-1]) > (FRAME_PX if mosaic else min(shape)) / 2 for fibre in graph.fibres]
    is_main = [False] * len(is_long) if mosaic else _from_border_to_border(graph.fibres, is_long, imaged)
    measures = NerveMeasures(area_mm2=float(area))
    if graph.fibres:
        lengths = np.array([curves.length(fibre) for fibre in graph.fibres]) * _MM_PER_PIXEL
        width = float(np.average([_width_px(pixels, fibre) for fibre in graph.fibres], weights=lengths + 1e-12))
        bent = [tortuosity(f) for f, counts in zip(graph.fibres, is_long if mosaic else is_main, strict=True) if counts]
        measures = NerveMeasures(
            cnfl=float(lengths.sum() / area),
            cnfd=float(sum(is_main) / area),
            cnbd=float(sum(is_main[parent] for parent in graph.branch_parents) / area),
            ctbd=float(len(graph.branch_points) / area),
            cnfa=float(lengths.sum() * width * _MM_PER_PIXEL / area),
            cnfw=float(width * _MM_PER_PIXEL / area),
            cnfrd=fractal_dimension(drawn(graph.fibres, shape)),
            tortuosity=float(np.mean(bent)) if bent else None,
            width_um=width * HRT_UM_PER_PIXEL,
            area_mm2=float(area),
            main_fibres=sum(is_main),
            branch_points=len(graph.branch_points),
        )
    if mosaic:
        measures = replace(measures, cnfd=None, cnbd=None, cnfw=None, main_fibres=None)
    zoom = np.divide(frame.pixels.shape[::-1] if way.is_transposed else frame.pixels.shape, shape)
    *fibres, branch_points = (
        way.undo_points((points + 0.5) * zoom - 0.5, frame.pixels.shape)
        for points in (*graph.fibres, graph.branch_points)
    )
    return Nerves(measures, fibres, is_main, branch_points)


def drawn(fibres: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """As lines of one pixel."""
    image = Image.new("1", (shape[1], shape[0]))
    draw = ImageDraw.Draw(image)
    for fibre in fibres:
        draw.line(np.clip(fibre.round(), 0, np.subtract(shape, 1))[:, ::-1].ravel().tolist(), 1)
    return thinned(np.asarray(image))


def tortuosity(fibre: np.ndarray) -> float:
    """Kallinikos's coefficient, on steps of one pixel along the chord."""
    offsets, chord = fibre - fibre[0], curves.unit(fibre[-1] - fibre[0])
    # Where a fibre runs backwards it has no one height above the chord, and that part is passed over.
    along = np.maximum.accumulate(offsets @ chord)
    heights = np.interp(np.arange(along[-1]), along, offsets @ (-chord[1], chord[0]))
    return float(np.sqrt(np.sum(np.diff(heights) ** 2) + np.sum(np.diff(heights, 2) ** 2)))


def fractal_dimension(lines: np.ndarray) -> float:
    sizes, (rows, columns) = 2 ** np.arange(1, 7), np.divmod(np.flatnonzero(lines), lines.shape[1])
    counts = [
        np.count_nonzero(np.bincount(rows // size * -(-lines.shape[1] // size) + columns // size)) for size in sizes
    ]
    return float(-np.polyfit(np.log(sizes), np.log(counts), 1)[0])


def _from_border_to_border(fibres: list[np.ndarray], is_long: list[bool], imaged: np.ndarray) -> list[bool]:
    reach = round(_NEAR_BORDER * min(imaged.shape))
    is_inner = ndimage.minimum_filter(imaged, 2 * reach + 1, mode="constant")
    ends = (tuple(np.clip(fibre[[0, -1]].round(), 0, np.subtract(imaged.shape, 1)).astype(int).T) for fibre in fibres)
    return [bool(long and not is_inner[end].any()) for long, end in zip(is_long, ends, strict=True)]


def _width_px(pixels: np.ndarray, fibre: np.ndarray) -> float:
    """The full width at half height of the fibre's mean profile."""
    across = curves.tangents(fibre)[::2, ::-1] * (1, -1)
    places = fibre[::2, None] + across[:, None] * _OFFSETS_PX[:, None]
    profile = ndimage.map_coordinates(pixels, np.moveaxis(places, -1, 0), np.float32, 1, "nearest").mean(axis=0)
    middle = len(profile) // 2
    peak, width = middle - 3 + int(profile[middle - 3 : middle + 4].argmax()), 0.0
    for flank in (profile[peak::-1], profile[peak:]):
        falling = np.minimum.accumulate(flank)
        width += 0.5 * float(np.interp((flank[0] + falling[-1]) / 2, falling[::-1], np.arange(len(flank))[::-1]))
    return width
