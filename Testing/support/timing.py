"""Time whole commands for the benchmarks. For Linux."""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

SLENDERSEG = (sys.executable, "-m", "slenderseg")


def timed(*arguments):
    """Seconds and peak gigabytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("The command failed.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def in_child(function, *arguments):
    """A child's peak memory starts at its parent's, so this process stays small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()
