"""Simulated corneal confocal frames, with their true centerlines."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from slenderseg.nerves.contrast import local_contrast
from slenderseg.nerves.courses import Course, grow_plexus, langerhans_cell, smooth_noise, wander

Layer = Literal["nerves", "empty", "epithelium", "stroma"]
SIZE = 384
_LAYERS: tuple[Layer, ...] = ("nerves", "empty", "epithelium", "stroma")
_BLURS = np.array([0.7, 1.05, 1.6, 2.5])
_VISIBLE = 0.55
"""The local contrast at which half of the fibres in the development frames were traced."""


@dataclass(frozen=True)
class Simulated:
    pixels: np.ndarray
    centerlines: np.ndarray


class _Ink:
    """Bright lines of any width, gathered by width so that each width is blurred once."""

    def __init__(self) -> None:
        self._sheets = np.zeros((len(_BLURS), SIZE, SIZE), np.float32)

    def add(self, points: np.ndarray, peaks: np.ndarray | float, sigmas: np.ndarray | float) -> None:
        """`points` are half a pixel apart, and `peaks` is the brightness on the line."""
        level = np.interp(np.log(np.broadcast_to(sigmas, len(points))), np.log(_BLURS), range(len(_BLURS)))
        places = np.column_stack([np.minimum(level, len(_BLURS) - 1.001), points[:, ::-1]])
        inside = ((points >= 0) & (points < SIZE - 1)).all(axis=1)
        low, share = np.divmod(places[inside], 1)
        for corner in np.ndindex(2, 2, 2):
            weights = np.where(corner, share, 1 - share).prod(axis=1) * np.broadcast_to(peaks, len(points))[inside]
            np.add.at(self._sheets, tuple((low + corner).astype(int).T), weights.astype(np.float32))

    def picture(self) -> np.ndarray:
        used = [(sheet, blur) for sheet, blur in zip(self._sheets, _BLURS, strict=True) if sheet.any()]
        return sum((ndimage.gaussian_filter(s, b, truncate=3) * 1.25 * b for s, b in used), np.zeros((SIZE, SIZE)))


def simulate(seed: int | tuple[int, ...], layer: Layer | None = None) -> Simulated:
    random = np.random.default_rng(seed)
    layer = layer or _LAYERS[random.choice(4, p=(0.88, 0.04, 0.04, 0.04))]
    is_plain = layer == "nerves" and random.random() < 0.07
    speckle = random.uniform(0, 0.1) if is_plain else random.uniform(0.055, 0.17)
    focus = np.ones((SIZE, SIZE)) if is_plain else _focus(random)
    ink, courses = _Ink(), grow_plexus(random, SIZE) if layer == "nerves" else []
    beading, breadth = 0.0 if is_plain else random.uniform(0.25, 0.85), random.uniform(0.9, 1.4)
    for course in courses:
        _draw_fibre(random, ink, course, focus, max(speckle, 0.05), beading, breadth)
    tissue = np.ones((SIZE, SIZE))
    if not is_plain:
        _draw_cells(random, ink, speckle)
        tissue = _tissue(random, layer, focus, speckle)
    pixels = _through_microscope(random, tissue + ink.picture(), speckle, is_plain)
    return Simulated(pixels, _centerlines(pixels, courses, -np.inf if is_plain else _VISIBLE))


def _centerlines(pixels: np.ndarray, courses: list[Course], faintest: float) -> np.ndarray:
    """What a person would trace: not what is too faint to follow, but on through a short gap."""
    contrast, lines = ndimage.gaussian_filter(np.sinh(local_contrast(pixels)), 0.7), np.zeros(pixels.shape, bool)
    for course in courses:
        x, y = np.clip(course.points.round().astype(int), 0, SIZE - 1).T
        # Capped, so that a bright parent does not lend its contrast to a faint branch.
        is_seen = ndimage.gaussian_filter1d(np.minimum(contrast[y, x], 1.3), 18) > faintest
        is_seen = ndimage.binary_opening(ndimage.binary_closing(np.pad(is_seen, 50), np.ones(44)), np.ones(40))[50:-50]
        is_seen &= (np.abs(course.points - (SIZE - 1) / 2) < SIZE / 2).all(axis=1)
        lines[y[is_seen], x[is_seen]] = True
    return lines


def _focus(random: np.random.Generator) -> np.ndarray:
    """1 where the optical section lies in the plexus. A tilt or a fold takes it out."""
    return np.exp(-((random.uniform(0, 0.75) * smooth_noise(random, (SIZE, SIZE), random.uniform(30, 80))) ** 2))


def _draw_fibre(
    random: np.random.Generator,
    ink: _Ink,
    course: Course,
    focus: np.ndarray,
    speckle: float,
    beading: float,
    breadth: float,
) -> None:
    points, calibre, count = course.points, course.calibre, len(course.points)
    x, y = np.clip(points.round().astype(int), 0, SIZE - 1).T
    sharp = focus[y, x]
    steady = (2.4 * speckle + 0.06 + 1.6 * calibre**1.8) * random.uniform(0.75, 1.35) * sharp
    steady *= np.exp(0.5 * beading * smooth_noise(random, count, 45))
    beads = np.exp(beading * (1.15 - 0.75 * calibre) * smooth_noise(random, count, random.uniform(1.6, 3.2)))
    for start in random.integers(0, count, random.poisson(count * beading * (1 - calibre) / 170)):
        beads[start : start + random.integers(6, 22)] *= random.uniform(0, 0.4)
    sigmas = breadth * (0.62 + calibre**2 * random.uniform(0.4, 1.4)) * (1 + 0.9 * (1 - sharp))
    ink.add(points + 0.5 * beading * random.standard_normal(points.shape), steady * beads / beads.mean(), sigmas)


def _draw_cells(random: np.random.Generator, ink: _Ink, speckle: float) -> None:
    """Langerhans cells and bright specks: what is most often traced as nerve by mistake."""
    mature, limbs = random.choice((0, 0.15, 0.7)), list[tuple[np.ndarray, np.ndarray, np.ndarray]]()
    for centre in random.uniform(0, SIZE, (random.choice((0, 0, 0, 2, 6, 18, 45)), 2)):
        peak, sigma = random.uniform(0.3, 1.5), random.uniform(0.9, 1.9)
        for limb in langerhans_cell(random, centre, random.random() < mature):
            fading = np.linspace(1, random.uniform(0.3, 0.8), len(limb))
            limbs.append((limb, peak * fading, sigma * fading))
    specks = random.uniform(0, SIZE, (int(random.choice((5, 40, 300, 900)) * random.random()), 2))
    limbs.append((specks, random.exponential(9 * speckle, len(specks)), random.uniform(0.6, 1.2, len(specks))))
    blobs = random.uniform(0, SIZE, (random.poisson(1.5), 2))
    limbs.append((blobs, random.uniform(4, 20, len(blobs)), random.uniform(1.5, 2.5, len(blobs))))
    ink.add(*(np.concatenate(parts) for parts in zip(*limbs, strict=True)))


def _tissue(random: np.random.Generator, layer: Layer, focus: np.ndarray, speckle: float) -> np.ndarray:
    """The background, about 1. Other layers show through where the plexus is out of focus."""
    shape = SIZE, SIZE
    tissue = 1 + sum(random.uniform(0.1, 0.5) * speckle * smooth_noise(random, shape, s) for s in (1.5, 3, 8))
    if layer == "epithelium" or random.random() < 0.4:
        shown = random.uniform(0.3, 0.8) if layer == "epithelium" else random.uniform(1, 3) * speckle * (1.25 - focus)
        tissue = tissue + shown * _cell_borders(random, random.uniform(8, 24 if layer == "epithelium" else 14))
    if layer == "stroma" or random.random() < 0.15:
        nuclei = np.clip(smooth_noise(random, shape, random.uniform(4, 7)) - random.uniform(0.9, 1.5), 0, 0.4) / 0.4
        nuclei = ndimage.gaussian_filter(nuclei * (1 + 0.3 * smooth_noise(random, shape, 1.5)), random.uniform(0.7, 2))
        tissue = tissue + random.uniform(0.5, 1.6) * nuclei * (1 if layer == "stroma" else (1 - focus) ** 2)
    for _ in range(random.choice((0, 0, 0, 1, 2, 5))):
        tissue = tissue * (1 + _fold(random))
    return np.asarray(tissue)


def _cell_borders(random: np.random.Generator, cell_px: float) -> np.ndarray:
    lattice = np.mgrid[-cell_px : SIZE + cell_px : cell_px, -cell_px : SIZE + cell_px : cell_px].reshape(2, -1).T
    owners = np.ones((SIZE, SIZE), bool)
    owners[tuple(np.clip(lattice + random.normal(0, 0.3 * cell_px, lattice.shape), 0, SIZE - 1).astype(int).T)] = False
    rows, columns = ndimage.distance_transform_edt(owners, return_distances=False, return_indices=True)
    cells = rows * SIZE + columns
    borders = (cells != np.roll(cells, 1, 0)) | (cells != np.roll(cells, 1, 1))
    sigma = random.uniform(0.9, 1.6)
    lines = ndimage.gaussian_filter(borders * np.exp(0.45 * smooth_noise(random, (SIZE, SIZE), 2)), sigma) * 2 * sigma
    return lines - lines.mean()


def _fold(random: np.random.Generator) -> np.ndarray:
    """A broad, soft band, bright or dark, often with the opposite beside it."""
    heading, width = random.uniform(0, 2 * np.pi), random.uniform(3.5, 14)
    start = random.uniform(0, SIZE, 2) - 150 * np.array([np.cos(heading), np.sin(heading)])
    line = wander(random, start, heading, random.uniform(200, 450), 0.2)[::6]
    coarse = np.mgrid[: SIZE + 1 : 3, : SIZE + 1 : 3].transpose(1, 2, 0)
    distances = np.minimum(cKDTree(line).query(coarse, distance_upper_bound=4 * width)[0], 4 * width) / width
    band = np.exp(-(distances**2) / 2) - random.uniform(0, 0.5) * np.exp(-((distances - 2) ** 2) * 1.5)
    return random.uniform(-0.35, 0.35) * ndimage.uniform_filter(band.repeat(3, 0).repeat(3, 1), 3)[:SIZE, :SIZE]


def _through_microscope(random: np.random.Generator, scene: np.ndarray, speckle: float, is_plain: bool) -> np.ndarray:
    y, x = np.ogrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]
    across, down = random.normal(0, 0.25, 2)
    light = np.exp(-random.uniform(0, 0.55) * ((x - across) ** 2 + (y - down) ** 2))
    light = 1 if is_plain else light * np.exp(random.uniform(0, 0.17) * smooth_noise(random, scene.shape, 30))
    grain = 0.55 * smooth_noise(random, scene.shape, 0.4) + 0.8 * smooth_noise(
        random, scene.shape, random.uniform(0.5, 0.95)
    )
    signal = np.maximum(scene * light, 0)
    noisy = signal + speckle * signal**0.7 * (grain + 0.1 * (grain**2 - 1))
    return np.clip(random.uniform(55, 125) * noisy + random.uniform(-5, 20), 0, 255).round().astype(np.uint8)
