import numpy as np
import pytest
import SimpleITK as sitk

from slenderseg.cartilage.label_files import read_segmentation
from slenderseg.errors import InputError
from slenderseg.io.segmentations import Segment, write_segmentation
from support.shapes import block, label_map


@pytest.fixture
def labels():
    return label_map([(7, block((0, 0, 0), (9, 4, 4))), (20, block((-9, 0, 0), (-2, 4, 4)))], half_size=(15, 10, 10))


def assert_same(first, second):
    np.testing.assert_array_equal(sitk.GetArrayViewFromImage(first), sitk.GetArrayViewFromImage(second))


def test_segments_are_found_by_name_when_cropped_layered_and_renumbered(labels, tmp_path):
    layers = sitk.DICOMOrient(
        sitk.Compose([(labels == 20) * 3, (labels > 0) * 3 - (labels == 20) * 2])[4:26, 8:], "RAS"
    )
    segments = [Segment("L6", "costal cartilage l7", 3, 1), Segment("R10", "tip", 3), Segment("2", "sternum", 1, 1)]
    write_segmentation(tmp_path / "a.seg.nrrd", layers, segments)
    segmentation = read_segmentation(tmp_path / "a.seg.nrrd", labels)
    assert_same(segmentation.labels, labels)
    assert segmentation.warnings == ("The segment 'sternum' is not named like L7 or R10, and was left out.",)


def test_segments_cropped_to_one_slice(labels, tmp_path):
    labels[:, :, :11] = labels[:, :, 12:] = 0
    write_segmentation(tmp_path / "a.seg.nrrd", labels[:, :, 11:12], [Segment("b", "R10", 20), Segment("a", "L7", 7)])
    assert sitk.GetArrayViewFromImage(labels).any()
    assert_same(read_segmentation(tmp_path / "a.seg.nrrd", labels, must_align=True).labels, labels)


def test_a_plain_label_map_may_be_stored_as_floats(labels, tmp_path):
    sitk.WriteImage(sitk.Cast(labels, sitk.sitkFloat32), str(tmp_path / "a.nii.gz"))
    assert_same(read_segmentation(tmp_path / "a.nii.gz", labels).labels, labels)


@pytest.mark.parametrize(
    ("segments", "cause"),
    [
        ([Segment("a", "L7", 7), Segment("b", "L7", 20)], "two segments for L7"),
        ([Segment("L7", "Costal cartilage, Right", 7)], "whose ID is L7, on the other side"),
        ([Segment("a", "L11", 7)], "no segment named like"),
        ([Segment("a", "L7", 7, layer=2)], "damaged list of segments"),
    ],
)
def test_ambiguous_segments_are_refused(labels, tmp_path, segments, cause):
    write_segmentation(tmp_path / "a.seg.nrrd", labels, segments)
    with pytest.raises(InputError, match=cause):
        read_segmentation(tmp_path / "a.seg.nrrd", labels)


def test_other_values_and_other_scans_are_refused(labels, tmp_path):
    sitk.WriteImage(sitk.ChangeLabel(labels, {20: 117}), str(tmp_path / "other.nrrd"))
    with pytest.raises(InputError, match="the value 117"):
        read_segmentation(tmp_path / "other.nrrd", labels)
    sitk.WriteImage(labels, str(tmp_path / "a.nrrd"))
    with pytest.raises(InputError, match="outside the scan"):
        read_segmentation(tmp_path / "a.nrrd", labels[:, :, :11])
