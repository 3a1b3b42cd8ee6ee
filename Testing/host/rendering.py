"""Slicer's slice and 3D views, drawn offscreen by its own displayable managers."""

import numpy as np
import slicer
import vtk
from PIL import Image
from vtk.util import numpy_support


def _picture(view, managers, size, prepare):
    renderer, window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
    window.SetOffScreenRendering(True)
    window.SetSize(*size)
    window.AddRenderer(renderer)
    vtk.vtkGenericRenderWindowInteractor().SetRenderWindow(window)
    group = slicer.vtkMRMLDisplayableManagerGroup()
    group.SetRenderer(renderer)
    for manager in managers:
        manager.SetMRMLApplicationLogic(slicer.host_logics[0])
        group.AddDisplayableManager(manager)
    prepare(renderer)
    group.SetMRMLDisplayableNode(view)
    renderer.ResetCamera()
    renderer.GetActiveCamera().Zoom(1.2)
    window.Render()
    window.Render()
    grabber = vtk.vtkWindowToImageFilter()
    grabber.SetInput(window)
    grabber.Update()
    pixels = numpy_support.vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
    group.SetMRMLDisplayableNode(None)
    return Image.fromarray(np.flipud(pixels.reshape(size[1], size[0], -1)).copy())


def slice_view(logic, size, field_mm, with_curves=False):
    def prepare(renderer):
        mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        mapper.SetInputConnection(logic.GetImageDataConnection())
        mapper.SetColorWindow(255)
        mapper.SetColorLevel(127.5)
        actor.SetMapper(mapper)
        renderer.AddViewProp(actor)

    view = logic.GetSliceNode()
    view.SetDimensions(*size, 1)
    view.SetFieldOfView(field_mm, field_mm * size[1] / size[0], 1)
    curves = [slicer.vtkMRMLMarkupsDisplayableManager()] if with_curves else []
    return _picture(view, [slicer.vtkMRMLSegmentationsDisplayableManager2D(), *curves], size, prepare)


def front_view(scene, size):
    def prepare(renderer):
        renderer.SetBackground(0.12, 0.14, 0.2)
        camera = renderer.GetActiveCamera()
        camera.SetPosition(0, 1, 0)
        camera.SetViewUp(0, 0, 1)

    view = scene.AddNewNodeByClass("vtkMRMLViewNode")
    return _picture(
        view,
        [
            slicer.vtkMRMLSegmentationsDisplayableManager3D(),
            slicer.vtkMRMLModelDisplayableManager(),
            slicer.vtkMRMLMarkupsDisplayableManager(),
        ],
        size,
        prepare,
    )
