"""Drawn nerves, through the shipped model and the graph."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from slenderseg.io.frames import frame_of
from slenderseg.nerves import quality
from slenderseg.nerves.morphometry import fractal_dimension, measure_nerves
from slenderseg.nerves.scale import HRT_UM_PER_PIXEL
from slenderseg.nerves.scoring import score_frame
from slenderseg.nerves.simulator import simulate
from slenderseg.nerves.view import View
from slenderseg.networks.nerve_inference import segment_nerves
from slenderseg.networks.nerve_model_file import load_nerve_model
from support.drawings import AREA_MM2, cnfl_of, distances_to, line, picture

MIDDLE = np.array([190.3, 193.6])


def view_of(pixels, scale=HRT_UM_PER_PIXEL):
    return View(frame_of(pixels), scale)


@pytest.fixture(scope="module")
def traced():
    network = load_nerve_model().network.for_inference()

    def trace(pixels, scale=HRT_UM_PER_PIXEL):
        view = view_of(pixels, scale)
        return measure_nerves(view, segment_nerves(view, network, torch.device("cpu"))).measures

    return trace


def counts(measures):
    return tuple(round(density * AREA_MM2) for density in (measures.cnfd, measures.cnbd, measures.ctbd))


@pytest.mark.parametrize("degrees", [0, 7, 15, 22.5, 30, 38, 45, 60, 75, 90, 112.5, 150])
def test_a_branching_fibre_at_any_angle(traced, degrees):
    first = line(line(MIDDLE, degrees, -60, -60)[0], degrees + 50, 0, 120)
    second = line(line(MIDDLE, degrees, 50, 50)[0], degrees - 70, 0, 90)
    lines = [line(MIDDLE, degrees), first, second, line(first[240], degrees + 115, 0, 50)]
    measures = traced(picture(lines))
    assert measures.cnfl == pytest.approx(cnfl_of(lines), rel=0.02)
    assert counts(measures) == (1, 2, 3)


@pytest.mark.parametrize("between", [25, 40, 60, 90])
@pytest.mark.parametrize("degrees", [3, 50])
def test_a_crossing_is_no_branch(traced, degrees, between):
    lines = [line(MIDDLE, degrees), line(MIDDLE, degrees + between)]
    measures = traced(picture(lines))
    assert (counts(measures), measures.cnfl) == ((2, 0, 0), pytest.approx(cnfl_of(lines), rel=0.02))


def test_a_rung_between_two_fibres_is_two_branch_points(traced):
    lines = [line((180, 190), 0), line((200, 190), 0), line((180, 190), 90, 0, 20)]
    assert counts(traced(picture(lines))) == (2, 2, 2)


@pytest.mark.parametrize(("noise", "background"), [(0, 0), (0, 100), (15, 70)])
def test_any_background(traced, noise, background):
    lines = [line((row, 190), 10) for row in (90, 190, 290)]
    measures = traced(picture(lines, noise=noise, background=background))
    assert (counts(measures), measures.cnfl) == ((3, 0, 0), pytest.approx(cnfl_of(lines), rel=0.02))


@pytest.mark.parametrize(("gap", "mains"), [(12, 1), (40, 0)])
def test_only_a_small_gap_is_bridged(gap, mains):
    lines = [line(MIDDLE, 20, end=-gap / 2), line(MIDDLE, 20, start=gap / 2)]
    nerves = measure_nerves(view_of(picture(lines)), distances_to(lines) < 1.6)
    assert (nerves.measures.main_fibres, len(nerves.fibres)) == (mains, 2 - mains)


def test_a_ring_is_measured():
    angles = np.linspace(0, 2 * np.pi, 3000)
    ring = [MIDDLE + 80 * np.stack([np.sin(angles), np.cos(angles)], axis=1)]
    measures = measure_nerves(view_of(picture(ring)), distances_to(ring) < 1.6).measures
    assert (measures.cnfl, counts(measures)) == (pytest.approx(cnfl_of(ring), rel=0.02), (0, 0, 0))


@pytest.mark.parametrize("sigma", [1.2, 2.2])
def test_width_area_and_tortuosity_of_a_wave(traced, sigma):
    x = np.arange(-0.5, 383.6, 0.25)
    wave = np.stack([190 + 12 * np.sin(2 * np.pi * x / 128), x], axis=1)
    measures, width_um = traced(picture([wave], sigma)), 2.355 * sigma * HRT_UM_PER_PIXEL
    assert measures.cnfl == pytest.approx(cnfl_of([wave]), rel=0.02)
    assert measures.width_um == pytest.approx(width_um, rel=0.1)
    assert (measures.cnfa, measures.cnfw) == pytest.approx(
        np.array([measures.cnfl, 1 / 0.16]) * width_um / 1000, rel=0.1
    )
    assert measures.tortuosity == pytest.approx(12 * 2 * np.pi / 128 * np.sqrt(384 / 2), rel=0.05)


def test_fractal_dimension_of_a_line_and_a_plane():
    assert (fractal_dimension(np.eye(384)), fractal_dimension(np.ones((384, 384)))) == pytest.approx((1, 2))


def test_another_scale_gives_the_same_measures(traced):
    pixels = picture([line(MIDDLE, 20), line(MIDDLE, 80, 0, 100)])
    fine = traced(np.asarray(Image.fromarray(pixels).resize((768, 768))), HRT_UM_PER_PIXEL / 2)
    assert (counts(fine), fine.cnfl) == ((1, 1, 1), pytest.approx(traced(pixels).cnfl, rel=0.02))


def test_a_mosaic_counts_its_imaged_area_alone_and_has_no_seams(traced):
    lines = [line((row, 550), 25, -900, 900) for row in (420, 512, 700)]
    pixels = picture(lines, size=1100)
    pixels[:, :100] = 0
    measures = traced(pixels)
    assert (measures.cnfd, measures.cnbd, measures.cnfw, measures.ctbd) == (None, None, None, 0)
    assert measures.area_mm2 == pytest.approx(1100 * 1000 * (0.4 / 384) ** 2, rel=0.005)
    assert measures.cnfl * measures.area_mm2 == pytest.approx(3 * 1000 / np.cos(np.radians(25)) * 0.4 / 384, rel=0.01)


@pytest.mark.parametrize("layer", ["empty", "epithelium", "stroma"])
def test_simulated_frames_without_nerves_give_next_to_nothing(traced, layer):
    lengths = [traced(simulate((99, seed), layer).pixels).cnfl for seed in range(8)]
    assert (np.median(lengths), np.mean(lengths)) == (0, pytest.approx(0, abs=0.3))


@pytest.mark.parametrize("pixels", [picture([], noise=0), picture([], noise=25), np.zeros((384, 384), np.uint8)])
def test_noise_and_blank_frames_give_zero(traced, pixels):
    assert traced(pixels).cnfl == 0


def test_flags(traced):
    def flags(pixels):
        return quality.faults_of(frame_of(pixels), traced(pixels), HRT_UM_PER_PIXEL)

    sharp = simulate(3, "nerves").pixels
    assert flags(sharp) == flags(picture([])) == ()
    assert flags(ndimage.gaussian_filter(sharp, 2)) == flags(ndimage.uniform_filter1d(sharp, 9)) == ("blurred",)
    for layer in ("stroma", "epithelium"):
        assert sum(flags(simulate(seed, layer).pixels) == ("other layer",) for seed in range(8)) >= 4


@pytest.mark.parametrize(("shift", "earlier"), [(40, "first"), (270, "first"), (340, None)])
def test_overlap_of_over_a_fifth_is_found(shift, earlier):
    wide, places = np.hstack([simulate(seed, "nerves").pixels for seed in (3, 4)]), quality.Places()
    assert places.overlapped_by("first", quality.place_of(view_of(wide[:, :384]))) is None
    assert places.overlapped_by("second", quality.place_of(view_of(wide[:, shift : shift + 384]))) == earlier


def test_scores():
    truth, found = np.zeros((2, 100, 100), bool)
    truth[19:22], found[23, :50], found[60, 20:70] = True, True, True
    score = score_frame(found, truth)
    assert (score.sen, score.fdr, score.dice) == pytest.approx((0.5, 0.5, 0.5), abs=0.011)
    assert score.auc == pytest.approx((0.5 + 1 - 50 / 9300) / 2, abs=0.006)
    assert (score_frame(truth & False, truth).dice, score_frame(truth & False, truth & False).dice) == (0, 1)
