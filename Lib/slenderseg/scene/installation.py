"""Add to Slicer's Python what it does not bundle."""

import importlib
import sys

from slenderseg.requirements import ADDED_TO_SLICER, BUNDLED_WITH_SLICER, installed_version
from slenderseg.scene.worker import Job


def missing_packages() -> list[str]:
    importlib.invalidate_caches()
    return [name for name in ADDED_TO_SLICER if not installed_version(name)]


def pinned_bundled_packages() -> list[str]:
    """Given to pip with every install, so that it upgrades nothing that Slicer itself relies on."""
    return [f"{name}=={version}" for name in BUNDLED_WITH_SLICER if (version := installed_version(name))]


def start_installation(job: Job, packages: list[str]) -> None:
    """Call it only after the user has agreed. It ends by running a real kernel in a child."""
    constraints = job.folder / "constraints.txt"
    constraints.write_text("\n".join(pinned_bundled_packages()), encoding="utf-8")
    install = ["install", "--constraint", str(constraints)]
    light = [name if name != "torch" else "light-the-torch>=0.8" for name in packages]
    commands = [["-m", "pip", *install, *light]]
    if "torch" in packages:
        # light-the-torch picks the build that fits the GPU. The paths in 2.13 are too long for Slicer on Windows.
        commands.append(["-m", "light_the_torch", *install, "torch>=2.2" + ",!=2.13.*" * (sys.platform == "win32")])
    job.step = f"Installing {' and '.join(packages)}"
    job.start(*commands, ["-m", "slenderseg", "doctor"])
