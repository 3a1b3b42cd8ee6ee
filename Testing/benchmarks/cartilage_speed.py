"""Time `cartilage` on a full-size DICOM series against an nnU-Net-sized network, and `plan` against it. For Linux."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.timing import SLENDERSEG, in_child, timed

EAR = ("--ear", "left", "--ear-height", 60, "--ear-width", 33, "--helix", 95)
SIZE, SPACING_MM, WINDOWS = (512, 512, 250), (0.7, 0.7, 1.25), 27


def write_full_size_series(scan, folder, slices=SIZE[2]):
    import numpy as np
    import SimpleITK as sitk

    from slenderseg.io.geometry import resample_box, world_bounds
    from slenderseg.io.volumes import read_ct
    from support.dicom_series import write_series

    ct = read_ct(scan)
    box = world_bounds(ct).mean(axis=0) + np.outer((-0.5, 0.5), np.multiply(SIZE, SPACING_MM))
    write_series(sitk.Cast(resample_box(ct, box, (*SIZE[:2], slices)), sitk.sitkInt16), folder)


def window_seconds(repeats):
    """The fastest of several warm runs, which is the hardest on us."""
    import torch
    from monai.networks.nets import DynUNet

    network = DynUNet(3, 1, 21, [3] * 6, [1] + [2] * 5, [2] * 5, filters=[32, 64, 128, 256, 320, 320]).eval()
    window, times = torch.randn(1, 1, 128, 128, 128), []
    with torch.inference_mode():
        for _ in range(repeats + 1):
            start = time.perf_counter()
            network(window)
            times.append(time.perf_counter() - start)
    return min(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path, help="a public chest CT to resample")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_child(write_full_size_series, options.scan, folder / "series")
        segment = "cartilage", folder / "series", "-o", folder / "out", "--device", "cpu"
        plan = "plan", folder / "series", folder / "out" / "cartilage.seg.nrrd", "-o", folder / "plan", "--technique"
        runs = [timed(*SLENDERSEG, *segment) for _ in range(options.repeats)]
        plans = {
            name: statistics.median(timed(*SLENDERSEG, *plan, name, *sizes)[0] for _ in range(options.repeats))
            for name, sizes in (("firmin", EAR), ("rhinoplasty", ()))
        }
        steps = json.loads((folder / "out" / "result.json").read_text())["timings_s"]
    seconds, baseline = statistics.median(run[0] for run in runs), WINDOWS * in_child(window_seconds, options.repeats)
    print(f"command   {seconds:.1f} s, {max(run[1] for run in runs):.2f} GB  {steps}")
    print(f"baseline  {baseline:.0f} s")
    print(f"ratio     {baseline / seconds:.1f}")
    for name, planning in plans.items():
        print(f"{name} {planning:.1f} s, or {planning / seconds:.2f} of segmenting")


if __name__ == "__main__":
    main()
