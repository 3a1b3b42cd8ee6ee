import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from slenderseg.cartilage import curves
from slenderseg.cartilage.measures import measure_cartilages
from slenderseg.io.geometry import like, sample
from support.shapes import block, label_map, measured, round_tube, tube

SPACINGS = [(1, 1, 1), (0.7, 0.7, 1.25), (0.8, 0.8, 2.5)]
TURNS = [(0, 0, 0), (20, 35, 10)]


def assert_size(cartilage, length, width, thickness):
    assert cartilage.length_mm == pytest.approx(length, abs=2)
    assert cartilage.width_mm == pytest.approx(width, abs=1)
    assert cartilage.thickness_mm == pytest.approx(thickness, abs=1)


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        (tube(100, 14, 8), (100, 14, 8)),
        (tube(110, 14, 8, radius=45), (110, 14, 8)),
        (tube(90, 14, 9, radius=70, tip=0.3), (90, 14 * 0.65, 9 * 0.65)),
        (tube(28, 18, 12), (28, 18, 12)),
        (tube(48, 28, 14), (48, 28, 14)),
        (tube(50, 5, 4, radius=40), (50, 5, 4)),
        (block((-45, -3.5, -7.5), (45, 3.5, 7.5)), (90, 15, 7)),
    ],
    ids=["straight", "curved", "tapered", "stubby", "large and stubby", "thin", "square-edged"],
)
def test_shapes_of_known_size(shape, size, turn, spacing):
    labels = label_map([(7, shape)], spacing, turn, half_size=(62, 50, 42))
    cartilage = measured(labels)["L7"]
    assert cartilage.status == "complete"
    assert_size(cartilage, *size)
    assert (sample(labels, cartilage.centerline_mm, 0, order=0) == 7).all()


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("seam", [0, 7], ids=["shared", "all in one"])
@pytest.mark.parametrize("span", [(-10, 10), (5, 40)])
def test_a_bridge_changes_no_size(span, seam, spacing):
    shapes = [(6, tube(100, 13, 8, 400, lift=11)), (7, tube(110, 14, 8, 400, lift=-11))]
    shapes += [
        (7, block((span[0], -3, -11), (span[1], 3.5, seam))),
        (6, block((span[0], -3, seam), (span[1], 3.5, 11))),
    ]
    cartilages = measured(label_map(shapes, spacing, (10, 20, 0), half_size=(65, 25, 45)))
    assert_size(cartilages["L6"], 100, 13, 8)
    assert_size(cartilages["L7"], 110, 14, 8)


def test_a_line_follows_a_bend_past_a_bridge_near_its_end():
    def bulge(points):
        return tube(90, 20, 8, radius=28)(points) & (points[:, 0] > 17) & (points[:, 1] < 24) & (points[:, 2] > 0)

    shapes = [(5, tube(90, 13, 8, radius=28)), (5, bulge), (6, block((15, 0, 8), (35, 25, 16)))]
    assert_size(measured(label_map(shapes, half_size=(45, 45, 25)))["L5"], 90, 13, 8)


def test_a_mirrored_cartilage_measures_exactly_the_same():
    left = label_map([(8, tube(80, 10, 7, radius=60, tip=0.3))], turn=(20, 35, 10))
    right = like(sitk.GetArrayFromImage(left)[..., ::-1] // 8 * 18, left)
    one, other = measured(left)["L8"], measured(right)["R8"]
    assert (one.length_mm, one.thickness_mm) == pytest.approx((other.length_mm, other.thickness_mm), abs=1e-4)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.floats(20, 35), st.floats(0, 12), st.floats(5, 12), st.tuples(*[st.floats(0.7, 1.5)] * 3))
def test_any_helix(radius, pitch, diameter, spacing):
    angle = np.linspace(-1.6, 1.6, 2000)
    line = np.stack([radius * np.sin(angle), radius * (0.5 - np.cos(angle)), pitch * angle], axis=1)
    labels = label_map([(3, round_tube(line, diameter))], spacing, half_size=(45, 30, 30))
    assert_size(measured(labels)["L3"], curves.length(line), diameter, diameter)


def test_the_phantom_measures_as_it_was_built(phantom, measured_phantom):
    for name, cartilage in measured_phantom.cartilages.items():
        line = phantom.lines_mm[name]
        assert_size(cartilage, curves.length(line), phantom.widths_mm[name], phantom.thicknesses_mm[name])
        assert np.linalg.norm(cartilage.centerline_mm[[0, -1]] - line[[0, -1]], axis=1).max() < 3, name
        assert (cartilage.status, cartilage.doubts) == ("complete", ())
    assert measured_phantom.warnings == ()


@pytest.mark.parametrize(("gap", "status", "length"), [(2, "complete", 100), (3, "fragmented", 67)])
def test_no_length_crosses_a_gap_over_2_mm(gap, status, length):
    cartilage = measured(label_map([(0, block((-20, -9, -9), (gap - 20, 9, 9))), (7, tube(100, 12, 8))]))["L7"]
    assert cartilage.status == status
    assert_size(cartilage, length, 12, 8)


def test_a_cartilage_at_the_edge_is_truncated():
    cartilage = measured(label_map([(7, tube(100, 12, 8))])[:105])["L7"]
    assert cartilage.status == "truncated"
    assert cartilage.length_mm == pytest.approx(80, abs=2)


def test_a_missing_cartilage_is_absent_only_if_its_place_was_scanned(phantom):
    labels = sitk.ChangeLabel(phantom.labels, {5: 0})
    statuses = {
        name: c.status for name, c in measure_cartilages(phantom.ct[:, :, 55:200], labels[:, :, 55:200]).items()
    }
    assert [statuses[name] for name in ("L1", "L2", "L5", "R5", "L8", "L9", "R10")] == [
        *("outside_scan", "complete", "absent", "complete", "truncated", "outside_scan", "outside_scan")
    ]


@pytest.mark.parametrize(
    "shapes",
    [
        [(7, block((0, 0, 0), (1, 1, 1)))],
        [(7, block((-45, -4, -4), (45, 4, 4))), (7, block((-4, -4, -45), (4, 4, 45)))],
    ],
    ids=["one voxel", "cross"],
)
def test_a_shape_with_no_centerline_gets_no_length(shapes):
    cartilage = measured(label_map(shapes))["L7"]
    assert cartilage.volume_ml > 0
    assert (cartilage.length_mm, cartilage.width_mm, cartilage.centerline_mm) == (None, None, None)


def test_volume_hu_and_calcification():
    labels = label_map([(12, block((0, 0, 0), (40, 10, 5)))])
    hu = np.full(labels.GetSize()[::-1], 100, np.int16)
    hu[:, :, :85] = 300
    cartilage = measure_cartilages(like(hu, labels), labels)["R2"]
    assert (cartilage.volume_ml, cartilage.mean_hu, cartilage.calcified_pct) == pytest.approx((2, 150, 25))
