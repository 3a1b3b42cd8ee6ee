"""On slicer-core's real scene, with no panel."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from scipy.spatial.transform import Rotation

from CostalCartilageSegLib.case import Case
from CostalCartilageSegLib.logic import CostalCartilageSegLogic
from host.application import new_scene
from slenderseg import api
from slenderseg.cartilage import curves
from slenderseg.cartilage.anatomy import LABELS, NAMES, colour_of
from slenderseg.cartilage.label_files import Segmentation, read_segmentation
from slenderseg.io.geometry import sample
from slenderseg.scene.views import nodes_of
from slenderseg.scene.volumes import add_volume, image_in_world
from support.data import needs_scans, scan_of
from support.editing import brush

FLIP = np.array([-1, -1, 1])


@pytest.fixture
def scene():
    scene, _logics = new_scene()
    yield scene


def tag(segment, key):
    value = vtk.reference("")
    segment.GetTag(key, value)
    return value.get()


def load_segmentation(scene, path):
    node, storage = (scene.AddNewNodeByClass(f"vtkMRMLSegmentation{kind}Node") for kind in ("", "Storage"))
    storage.SetFileName(str(path))
    assert storage.ReadData(node)
    return node


def share_inside(node, name, points_ras):
    labelmap, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    node.GetBinaryLabelmapRepresentation(name, labelmap)
    labelmap.GetWorldToImageMatrix(matrix)
    indices = np.rint([matrix.MultiplyPoint([*point, 1])[:3] for point in points_ras]).astype(int)
    extent = np.reshape(labelmap.GetExtent(), (3, 2))
    within = ((indices >= extent[:, 0]) & (indices <= extent[:, 1])).all(axis=1)
    return sum(labelmap.GetScalarComponentAsDouble(*index, 0) > 0 for index in indices[within].tolist()) / len(indices)


@pytest.mark.parametrize("source", ["phantom", pytest.param("real", marks=needs_scans)])
def test_the_commands_outputs_open_with_each_curve_inside_its_segment(scene, source, phantom, phantom_files, tmp_path):
    if source == "real":
        result = api.cartilage(scan_of("lidc_0013"), tmp_path)
    else:
        sitk.WriteImage(sitk.DICOMOrient(phantom.ct, "RAI"), str(tmp_path / "ct.nii"))
        result = api.measure(tmp_path / "ct.nii", phantom_files[1], tmp_path)
    node = load_segmentation(scene, tmp_path / "cartilage.seg.nrrd")
    markups = slicer.vtkSlicerMarkupsLogic()
    markups.SetMRMLScene(scene)
    assert markups.LoadMarkups(str(tmp_path / "centerlines.mrk.json"))
    assert tuple(node.GetSegmentation().GetSegmentIDs()) == NAMES
    lines = {curve.GetName(): curve for curve in nodes_of(scene, "vtkMRMLMarkupsCurveNode")}
    assert list(lines) == [name for name, cartilage in result.cartilages.items() if cartilage.length_mm]
    assert len(lines) >= 16
    for name, curve in lines.items():
        segment = node.GetSegmentation().GetSegment(name)
        assert segment.GetName() == f"costal cartilage {name}"
        assert ("7771000" if name[0] == "L" else "24028007") in tag(segment, "TerminologyEntry")
        assert tag(segment, "SlenderSeg.Status") == result.cartilages[name].status
        assert share_inside(node, name, slicer.util.arrayFromMarkupsControlPoints(curve)) == 1, name
        assert curve.GetCurveLengthWorld() == pytest.approx(result.cartilages[name].length_mm, abs=2.5), name


def test_a_segmentation_that_slicer_edited_and_saved_is_measured_and_loses_its_review(
    scene, phantom, phantom_files, tmp_path
):
    case = Case.create(add_volume(scene, phantom.ct, "ct"), Segmentation(phantom.labels))
    case.mark_reviewed(["L6", "L7"])
    brush(case, "L7", erase=True)
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "saved.seg.nrrd"))
    storage.SetCropToMinimumExtent(True)
    assert storage.WriteData(case.segmentation)
    measured = api.measure(phantom_files[0], tmp_path / "saved.seg.nrrd", tmp_path / "out").cartilages
    assert [name for name, cartilage in measured.items() if cartilage.reviewed] == ["L6"]
    assert {name: c.length_mm for name, c in measured.items()} == {
        name: c.length_mm for name, c in case.findings.cartilages.items()
    }


def test_a_result_has_surfaces_and_curves_under_its_volume(scene, phantom):
    volume = add_volume(scene, sitk.DICOMOrient(phantom.ct, "SAL"), "ct")
    case = Case.create(volume, Segmentation(sitk.DICOMOrient(phantom.labels, "SAL")))
    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(scene)
    for name in NAMES:
        segment, curve = case.segmentation.GetSegmentation().GetSegment(name), case.curve(name)
        assert segment.GetColor() == pytest.approx(colour_of(name))
        assert "50016007" in tag(segment, "TerminologyEntry")
        assert (
            np.linalg.norm(
                segment.GetRepresentation("Closed surface").GetCenter() - FLIP * phantom.lines_mm[name].mean(0)
            )
            < 15
        )
        assert share_inside(case.segmentation, name, slicer.util.arrayFromMarkupsControlPoints(curve)) == 1
        for node in (case.segmentation, curve):
            assert tree.GetItemDataNode(tree.GetItemParent(tree.GetItemParent(tree.GetItemByDataNode(node)))) is volume


def test_segments_that_share_a_layer_or_were_renamed_are_corrected_alone(scene, phantom, tmp_path):
    case = Case.create(add_volume(scene, phantom.ct, "ct"), Segmentation(phantom.labels))
    segments = case.segmentation.GetSegmentation()
    segments.CollapseBinaryLabelmaps()
    segments.RemoveSegment("L10")
    segments.GetSegment("L9").SetName("l10")
    case.swap("L10", "L9")
    case.swap("R4", "R5")
    CostalCartilageSegLogic(scene).export(case, tmp_path)
    np.testing.assert_array_equal(
        sitk.GetArrayFromImage(read_segmentation(tmp_path / "cartilage.seg.nrrd").labels),
        sitk.GetArrayFromImage(sitk.ChangeLabel(phantom.labels, {10: 0, 14: 15, 15: 14})),
    )


def placed(scene, phantom, transform):
    volume, node = add_volume(scene, phantom.ct, "ct"), scene.AddNewNodeByClass("vtkMRMLTransformNode")
    node.SetAndObserveTransformToParent(transform)
    volume.SetAndObserveTransformNodeID(node.GetID())
    lines = {
        name: np.array([transform.TransformPoint(p) for p in line * FLIP]) * FLIP
        for name, line in phantom.lines_mm.items()
    }
    return volume, lines


def linear(matrix):
    transform = vtk.vtkTransform()
    transform.SetMatrix(np.vstack([np.c_[matrix, (40, -300, 25)], (0, 0, 0, 1)]).ravel().tolist())
    return transform


def test_a_volume_under_a_transform_gets_its_results_on_the_anatomy(scene, phantom):
    volume, lines = placed(scene, phantom, linear(0.8 * Rotation.from_euler("z", 8, degrees=True).as_matrix()))
    case = CostalCartilageSegLogic(scene).segment(volume)
    for name in ("L2", "L7", "R5", "R8"):
        assert share_inside(case.segmentation, name, lines[name][6:-6] * FLIP) > 0.9
        assert case.findings.cartilages[name].length_mm == pytest.approx(curves.length(lines[name]), abs=5)


@pytest.mark.parametrize("kind", ["shear", "bend"])
def test_a_sheared_or_bent_volume_is_resampled_where_it_is_shown(scene, phantom, kind):
    transform = linear(np.array([[1, 0, 0], [0, 1, 0], [0, 0.3, 1]]))
    if kind == "bend":
        transform, before, after = vtk.vtkThinPlateSplineTransform(), vtk.vtkPoints(), vtk.vtkPoints()
        for corner in [*(400 * np.array(list(np.ndindex(2, 2, 2))) - 200), np.zeros(3)]:
            before.InsertNextPoint(corner.tolist())
            after.InsertNextPoint((corner + (0, 0, 0 if corner.any() else 25)).tolist())
        transform.SetSourceLandmarks(before)
        transform.SetTargetLandmarks(after)
        transform.SetBasisToR()
    labelled = type(phantom)(sitk.Cast(phantom.labels, sitk.sitkInt16), *list(vars(phantom).values())[1:])
    volume, lines = placed(scene, labelled, transform)
    image, is_on_own_grid = image_in_world(volume)
    assert not is_on_own_grid
    assert np.allclose(np.abs(image.GetDirection()), np.eye(3).ravel())
    for name in ("L3", "R7"):
        assert np.median(sample(image, lines[name])) == LABELS[name]
