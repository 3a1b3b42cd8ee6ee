"""Time `slenderseg cartilage` on a full-size DICOM series, against an nnU-Net-sized network. For Linux."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

SIZE, SPACING_MM, WINDOWS = (512, 512, 250), (0.7, 0.7, 1.25), 27


def write_full_size_series(scan, folder):
    import numpy as np
    import SimpleITK as sitk

    from slenderseg.io.geometry import resample_box, world_bounds
    from slenderseg.io.volumes import read_ct
    from support.dicom_series import write_series

    ct = read_ct(scan)
    box = world_bounds(ct).mean(axis=0) + np.outer((-0.5, 0.5), np.multiply(SIZE, SPACING_MM))
    write_series(sitk.Cast(resample_box(ct, box, SIZE), sitk.sitkInt16), folder)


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


def run_command(series, output):
    """Seconds and peak gigabytes."""
    start = time.perf_counter()
    arguments = [sys.executable, "-m", "slenderseg", "cartilage", series, "-o", output, "--device", "cpu"]
    _, status, usage = os.wait4(subprocess.Popen(arguments, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("The command failed.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def in_child(function, *arguments):
    """A child's peak memory starts at its parent's, so this process stays small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path, help="a public chest CT to resample")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_child(write_full_size_series, options.scan, folder / "series")
        runs = [run_command(folder / "series", folder / "out") for _ in range(options.repeats)]
        steps = json.loads((folder / "out" / "result.json").read_text())["timings_s"]
    seconds, baseline = statistics.median(run[0] for run in runs), WINDOWS * in_child(window_seconds, options.repeats)
    print(f"command   {seconds:.1f} s, {max(run[1] for run in runs):.2f} GB  {steps}")
    print(f"baseline  {baseline:.0f} s")
    print(f"ratio     {baseline / seconds:.1f}")


if __name__ == "__main__":
    main()
