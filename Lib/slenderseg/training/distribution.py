"""Lightning's DDP over the ranks that torchrun or srun started."""

import torch
from lightning.pytorch.plugins.environments import SLURMEnvironment
from lightning.pytorch.strategies import DDPStrategy

from slenderseg.ranks import Rank


class _Launched(SLURMEnvironment):
    """The base class finds the first rank, by MASTER_ADDR and MASTER_PORT or else by Slurm's list of nodes."""

    def __init__(self, rank: Rank) -> None:
        super().__init__(auto_requeue=False)
        self.rank = rank

    @staticmethod
    def _validate_srun_variables() -> None:
        """Lightning's own rule against --ntasks does not apply."""

    def world_size(self) -> int:
        return self.rank.count

    def global_rank(self) -> int:
        return self.rank.index

    def local_rank(self) -> int:
        return self.rank.local

    def node_rank(self) -> int:
        return 0

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        """Each rank has chosen its own device, so machines may differ in how many they run."""


def strategy_for(rank: Rank, device: torch.device) -> DDPStrategy:
    own = torch.device("cuda", device.index or 0) if device.type == "cuda" else device
    return DDPStrategy(
        parallel_devices=[own] * rank.count, cluster_environment=_Launched(rank), find_unused_parameters=True
    )
