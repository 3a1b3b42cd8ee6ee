"""Compress a folder's packs again with bzip2: a third smaller to carry, and slower to read."""

import sys
import zipfile
from pathlib import Path

for path in Path(sys.argv[1]).glob("*.npz"):
    partial = path.with_suffix(".partial")
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(partial, "w", zipfile.ZIP_BZIP2) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
    partial.replace(path)
