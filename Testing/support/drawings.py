"""Frames of drawn nerves, whose lengths and counts are known. Points are (row, column)."""

import numpy as np
from scipy.spatial import cKDTree

from slenderseg.cartilage import curves

MM_PER_PIXEL, AREA_MM2 = 0.4 / 384, 0.16


def line(centre, degrees, start=-300, end=300):
    heading = np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    return np.asarray(centre) + np.arange(start, end + 0.01, 0.25)[:, None] * heading


def within(points, size=384):
    return points[(np.abs(points - (size - 1) / 2) <= size / 2).all(axis=1)]


def cnfl_of(lines):
    return sum(curves.length(within(points)) for points in lines) * MM_PER_PIXEL / AREA_MM2


def distances_to(lines, size=384):
    pixels = np.indices((size, size)).reshape(2, -1).T
    return cKDTree(np.concatenate(lines)).query(pixels, distance_upper_bound=9)[0].reshape(size, size)


def picture(lines, sigma=1.2, noise=6, background=80, size=384):
    nerves = 110 * np.exp(-0.5 * (distances_to(lines, size) / sigma) ** 2) if lines else 0
    speckle = np.random.default_rng(0).normal(0, noise, (size, size))
    return np.clip(background + nerves + speckle, 0, 255).astype(np.uint8)
