"""Each graft as a closed surface at true size, in LPS millimetres."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import Delaunay, cKDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D
from vtkmodules.vtkIOGeometry import vtkSTLWriter

from slenderseg.harvest import outline
from slenderseg.harvest.donor import Donor
from slenderseg.harvest.pieces import Layout, Piece, Stretch
from slenderseg.harvest.planning import Plan

_VOXEL_MM = 0.6
_BLOCK_FACES = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))


@dataclass(frozen=True)
class Mesh:
    points_mm: np.ndarray
    triangles: np.ndarray

    @property
    def volume_mm3(self) -> float:
        return float(np.linalg.det((self.points_mm - self.points_mm.mean(axis=0))[self.triangles]).sum() / 6)

    def polydata(self, signs: np.ndarray | float = 1.0) -> vtkPolyData:
        points, cells, data = vtkPoints(), vtkCellArray(), vtkPolyData()
        points.SetData(numpy_to_vtk(np.ascontiguousarray(self.points_mm * signs), deep=True))
        cells.SetData(3, numpy_to_vtkIdTypeArray(self.triangles.astype(np.int64).ravel(), deep=True))
        data.SetPoints(points)
        data.SetPolys(cells)
        return data

    def write_stl(self, path: Path) -> None:
        writer = vtkSTLWriter()
        writer.SetInputData(self.polydata())
        writer.SetFileName(str(path))
        writer.SetFileTypeToBinary()
        writer.SetHeader("SlenderSeg graft in millimetres. SPACE=LPS")
        if not writer.Write() or writer.GetErrorCode():
            raise OSError(f"{path} could not be written")


def meshes_of(plan: Plan) -> dict[str, Mesh]:
    """By piece. One that has no cuts has no mesh."""
    meshes = {piece.name: _mesh(plan, piece) for piece in plan.pieces if piece.stretches}
    return {
        name: mesh if mesh.volume_mm3 > 0 else Mesh(mesh.points_mm, mesh.triangles[:, ::-1])
        for name, mesh in meshes.items()
        if mesh
    }


def _mesh(plan: Plan, piece: Piece) -> Mesh | None:
    if piece.corners_mm is not None:
        triangles = [triangle for a, b, c, d in _BLOCK_FACES for triangle in ((a, b, c), (a, c, d))]
        return Mesh(piece.corners_mm.reshape(8, 3), np.array(triangles))
    return _base(plan, piece, piece.layout) if piece.layout else _between_cuts(plan.site.donors, piece.stretches[0])


def _between_cuts(donors: dict[str, Donor], stretch: Stretch) -> Mesh | None:
    donor = donors[stretch.cartilage]
    along = np.arange(stretch.from_mm - 1.3 * _VOXEL_MM, stretch.to_mm + 2 * _VOXEL_MM, _VOXEL_MM)
    through, across = (
        np.stack([np.interp(along, donor.along_mm, axis) for axis in vectors.T], axis=1)[:, None, None]
        for vectors in donor.frames[1:]
    )
    beyond = (along - np.clip(along, 0, donor.length_mm))[:, None] * donor.frames[0][np.where(along < 0, 0, -1)]
    offsets = np.arange(-13, 13.1, _VOXEL_MM)[:, None]
    grid = (donor.point_at(along) + beyond)[:, None, None] + through * offsets[5:-5, None] + across * offsets
    return _surface(np.minimum(_inside(donor, grid), _within(stretch, along)[:, None, None]), grid)


def _base(plan: Plan, piece: Piece, layout: Layout) -> Mesh | None:
    assert plan.plate
    size = np.array([layout.width_mm, layout.height_mm])
    flat = np.stack(np.meshgrid(*(np.arange(-mm / 2 - 1, mm / 2 + 1.5, _VOXEL_MM) for mm in size), indexing="ij"), -1)
    edge = outline.unit_outline() * size
    to_edge = cKDTree(np.linspace(edge[:-1], edge[1:], 8).reshape(-1, 2)).query(flat)[0]
    in_outline = np.where(Delaunay(edge).find_simplex(flat) >= 0, to_edge, -to_edge)
    places = outline.laid(flat.reshape(-1, 2) / size, layout.height_mm, layout.width_mm, layout.pose)
    grid = plan.plate.to_world(places.reshape(flat.shape), np.arange(-11, 11.1, _VOXEL_MM))
    shares = np.zeros(grid.shape[:-1])
    for stretch in piece.stretches:
        donor = plan.site.donors[stretch.cartilage]
        share = donor.solid.fullness(grid)
        near = share > 0.1
        share[near] = np.minimum(share[near], 0.5 + _within(stretch, donor.place_of(grid[near])) / 2)
        shares += np.maximum(share, 0)
    return _surface(np.minimum(2 * (shares - 0.5), in_outline[..., None]), grid)


def _inside(donor: Donor, points: np.ndarray) -> np.ndarray:
    return 2 * (donor.solid.fullness(points) - 0.5)


def _within(stretch: Stretch, along_mm: np.ndarray) -> np.ndarray:
    return np.minimum(along_mm - stretch.from_mm, stretch.to_mm - along_mm)


def _surface(field: np.ndarray, grid_mm: np.ndarray) -> Mesh | None:
    """Where a field, sampled on a bent grid, is zero."""
    # Kept clear of zero and of the border, where the surface would get holes or triangles without area.
    field = np.where(field > 0, np.maximum(field, 0.02), np.minimum(field, -0.02)).astype(np.float32)
    field[[0, -1]] = field[:, [0, -1]] = field[..., [0, -1]] = -1
    if field.max() < 0:
        return None
    image, contour = vtkImageData(), vtkFlyingEdges3D()
    image.SetDimensions(*field.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(field.ravel(), deep=True))
    contour.SetInputData(image)
    contour.SetValue(0, 0.0)
    contour.ComputeNormalsOff()
    contour.Update()
    indices = vtk_to_numpy(contour.GetOutput().GetPoints().GetData())[:, ::-1].T
    points = np.stack([ndimage.map_coordinates(grid_mm[..., axis], indices, order=1) for axis in range(3)], axis=1)
    return Mesh(points, vtk_to_numpy(contour.GetOutput().GetPolys().GetConnectivityArray()).reshape(-1, 3).copy())
