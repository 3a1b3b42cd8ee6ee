import json
import os
import subprocess
import sys

import pytest

from support.data import ROOT, SCANS, scan_of

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_segments_a_scan(source, phantom_files, tmp_path):
    """A real scan where there is one, and the phantom elsewhere."""
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, package], check=True)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(
            arguments, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True
        ).stdout

    assert run(sys.executable, "-c", "import slenderseg; print(slenderseg.__file__)").startswith(str(site))
    run(
        site / "bin" / "slenderseg", "cartilage", scan_of("nlst_a") if SCANS.is_dir() else phantom_files[0], "-o", "out"
    )
    cartilages = json.loads((tmp_path / "out" / "result.json").read_text())["cartilages"]
    assert 100 < cartilages["L7"]["length_mm"] < 200
