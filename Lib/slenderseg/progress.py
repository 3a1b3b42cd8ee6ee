"""How long work reports to its caller."""

import time
from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done and the share of it that is finished. Raise from it to cancel."""
PROGRESS_PREFIX = "progress: "
"""Starts each line by which a worker process reports the same."""


def silent(_step: str, _share: float) -> None:
    """The default: tell nobody."""


class Stopwatch:
    """Reports each step as it starts, and times it until the next does."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._starts: dict[str, float] = {}

    def start(self, step: str, share: float) -> None:
        self._progress(step, share)
        self._starts[step] = time.perf_counter()

    def seconds(self) -> dict[str, float]:
        ends = [*self._starts.values(), time.perf_counter()][1:]
        return {
            step.lower(): round(end - start, 2) for (step, start), end in zip(self._starts.items(), ends, strict=True)
        }
