"""This process's place among those that torchrun or Slurm's srun started."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from slenderseg.errors import InputError

Item = TypeVar("Item")


@dataclass(frozen=True)
class Rank:
    index: int = 0
    count: int = 1
    local: int = 0
    """Its place on its own machine."""

    def share_of(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.index :: self.count]


ALONE = Rank()


def launched_rank() -> Rank:
    given = os.environ
    try:
        if "RANK" in given and "WORLD_SIZE" in given:
            rank = Rank(int(given["RANK"]), int(given["WORLD_SIZE"]), int(given.get("LOCAL_RANK", 0)))
        # A batch script has SLURM_NTASKS too, though only one process runs it.
        elif "SLURM_STEP_NUM_TASKS" in given:
            rank = Rank(*(int(given[f"SLURM_{name}"]) for name in ("PROCID", "STEP_NUM_TASKS", "LOCALID")))
        else:
            return ALONE
        if not 0 <= rank.index < rank.count:
            raise ValueError(f"rank {rank.index} of {rank.count}")
    except (KeyError, ValueError) as error:
        raise InputError(f"The launcher's rank cannot be read ({error}). Correct it, or give --alone.") from error
    return rank
