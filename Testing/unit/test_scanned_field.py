import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from slenderseg.cartilage.anatomy import NAMES
from slenderseg.cartilage.findings import examine
from slenderseg.cartilage.label_files import Segmentation
from slenderseg.cartilage.measures import measure_cartilages
from slenderseg.io.geometry import index_to_world, like
from slenderseg.networks.presets import PRESETS
from slenderseg.training.packing import pack_case
from support.cages import Chest, cage


def with_noise(ct):
    hu = sitk.GetArrayFromImage(ct)
    return like((hu + np.random.default_rng(0).normal(0, 12, hu.shape)).astype(np.int16), ct)


def only_within(ct, labels, depth_at, filler, short_mm=0):
    """`depth_at` gives how far each point lies inside the field. The labels stop `short_mm` before its edge."""
    hu = sitk.GetArrayFromImage(ct)
    depth = depth_at(*np.moveaxis(index_to_world(ct, np.moveaxis(np.indices(hu.shape), 0, -1)), -1, 0))
    kept = sitk.GetArrayFromImage(labels) * (depth > short_mm)
    return like(np.where(depth > 0, hu, filler).astype(np.int16), ct), like(kept, ct)


def cut_off(ct, labels):
    return {name for name, cartilage in measure_cartilages(ct, labels).items() if cartilage.status == "truncated"}


@pytest.fixture(scope="module")
def noisy():
    ct, labels = cage()
    return with_noise(ct), labels


@pytest.mark.parametrize("filler", [-1024, 0])
def test_blank_slices_change_no_finding(phantom, filler):
    ct, labels = phantom.ct[:, :, 55:180], phantom.labels[:, :, 55:180]
    padded = [sitk.ConstantPad(image, (0, 0, 60), (0, 0, 60), value) for image, value in ((ct, filler), (labels, 0))]
    plain, blank = (examine(scan, Segmentation(mask)) for scan, mask in ((ct, labels), padded))
    assert {c.status for c in plain.cartilages.values()} == {"outside_scan", "truncated", "complete"}
    assert (blank.tags, blank.warnings, blank.count_rests_on) == (plain.tags, plain.warnings, plain.count_rests_on)


@pytest.mark.parametrize("filler", [-1024, -1000, 0])
def test_a_round_field_of_view_cuts_off_what_crosses_it(noisy, filler):
    scan = only_within(*noisy, lambda x, y, z: 140 - np.hypot(x + 20, y), filler, short_mm=1.5)
    assert cut_off(*scan) == {"L7", "L8", "L9"}


def test_a_tilted_end_face_cuts_off_what_crosses_it_even_if_blurred(noisy):
    ct, labels = only_within(*noisy, lambda x, y, z: z + 12 - 0.2 * x, -1024, short_mm=3)
    blurred = ndimage.uniform_filter1d(sitk.GetArrayFromImage(ct), 2, axis=0)
    assert cut_off(like(blurred, ct), labels) == {"L8"}


def test_the_count_does_not_rest_on_what_lies_in_filler(noisy):
    assert Chest(*noisy).findings.count_rests_on == ("first rib",)
    assert Chest(*only_within(*noisy, lambda x, y, z: 92 - z + 0.1 * y, -1024)).findings.count_rests_on == ()


def test_air_without_noise_is_no_cut_under_thin_skin_or_in_the_chest():
    ct, labels = cage()
    hu = sitk.GetArrayFromImage(with_noise(ct))
    first = np.flatnonzero(sitk.GetArrayViewFromImage(labels).any(axis=(0, 2)))[0]
    hu[:, : first - 2] = -1000
    hu[:, first - 2] -= 500
    hu[10:-10, first + 8 : -10, 20:-20] = -1000
    assert cut_off(like(hu, ct), labels) == set()


def test_a_plan_takes_no_cut_end_for_the_junction(noisy):
    site = Chest(*only_within(*noisy, lambda x, y, z: 140 - np.hypot(x + 20, y), -1024)).planner().site
    assert [site.donors[name].starts_at_junction for name in ("L8", "R8")] == [False, True]
    assert site.donors["L8"].ends_at == "tip"


def test_training_takes_no_cut_cartilage_for_a_whole_one(noisy):
    scan = only_within(*noisy, lambda x, y, z: 140 - np.hypot(x + 20, y), -1024, short_mm=1.5)
    before, after = (pack_case(ct, labels, PRESETS["default"][1]).whole for ct, labels in (noisy, scan))
    assert {NAMES[index] for index in np.flatnonzero(before != after)} == {"L7", "L8", "L9"}
