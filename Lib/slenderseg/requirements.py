"""The packages that SlenderSeg needs. `pyproject.toml` gives their lowest versions."""

from importlib import metadata

BUNDLED_WITH_SLICER = ("numpy", "pillow", "pydicom", "scipy", "SimpleITK")
ADDED_TO_SLICER = ("torch", "safetensors")
FOR_INFERENCE = (*BUNDLED_WITH_SLICER, *ADDED_TO_SLICER)
FOR_PLANNING = ("vtk",)
"""Slicer builds its own, which pip may not list."""
FOR_DICOM_SEG = ("highdicom",)
"""Slicer 5.12 bundles it. It must not be added to 5.10, whose pydicom it would upgrade."""
FOR_TRAINING = ("huggingface-hub", "lightning", "monai", "tensorboard")


def installed_version(name: str) -> str | None:
    """Without importing it."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
