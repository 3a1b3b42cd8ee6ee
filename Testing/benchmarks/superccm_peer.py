"""Run with the Python of SuperCCM's own environment: measure|skeleton OUTPUT FRAME..."""

import sys
from pathlib import Path

import numpy as np
from superccm import api

mode, output, *frames = sys.argv[1:]
for frame in frames:
    if mode == "measure":
        print(frame, api.analysis(frame))
    else:
        image, mask, _ = api.read(frame)
        np.save(Path(output, Path(frame).stem), api.skel(api.seg(image), mask, 400 / 384) > 0)
