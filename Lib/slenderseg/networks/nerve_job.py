"""Segment frames on the best device that works, and say when that was not the GPU."""

import copy
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from slenderseg.nerves.view import View
from slenderseg.networks.devices import OUT_OF_MEMORY, choose_device, is_out_of_memory
from slenderseg.networks.nerve_inference import segment_nerves
from slenderseg.networks.nerve_model_file import load_nerve_model

_MOST_THREADS = 4


class NerveSegmenter:
    def __init__(self, path: Path | None, wanted_device: str, local_rank: int = 0) -> None:
        choice, model = choose_device(wanted_device, local_rank), load_nerve_model(path)
        self.device, self.fallback_reason = choice.device, choice.fallback_reason
        self.sha256, self._training = model.sha256, model.training
        self._on_cpu = model.network.for_inference()
        self._on_device = copy.deepcopy(self._on_cpu).to(self.device)

    @property
    def caution(self) -> str | None:
        if self._training.get("frames") or self._training.get("started_from"):
            return None
        return "This model was trained on simulated frames. Check the overlays; values differ between tools."

    def __call__(self, view: View) -> np.ndarray:
        if (device := self.device).type != "cpu":
            try:
                return segment_nerves(view, self._on_device, device)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self.device, self.fallback_reason = torch.device("cpu"), OUT_OF_MEMORY
        return segment_nerves(view, self._on_cpu, torch.device("cpu"))

    @contextmanager
    def threads(self) -> Iterator[Executor]:
        """They share the cores out: while one runs the network, another can hold Python's lock and trace."""
        cores = torch.get_num_threads()
        count = min(cores, _MOST_THREADS)
        pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(cores // count,))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(cores)
