"""TGDM's topology guidance. Landmarks are (batch, 20, longest, 3), in order along each cartilage and padded."""

from typing import cast

import torch
from torch import Tensor, nn

from slenderseg.networks.mamba import Mamba, run_both_ways
from slenderseg.networks.sampling import add_at, features_at


class PositionShiftingMamba(nn.Module):
    """Equations 6 and 7: move a learnable template onto this patient's cartilages."""

    def __init__(self, channels: int, width: int, counts: tuple[int, ...], rounds: int) -> None:
        super().__init__()
        self.rounds = rounds
        self.template = nn.Parameter(torch.zeros(len(counts), max(counts), 3))
        self.identity = nn.Parameter(0.3 * torch.randn(len(counts), 1, width))
        self.fc_in = nn.Linear(channels + 3, width)
        self.norm = nn.LayerNorm(width)
        self.mamba = Mamba(width)
        self.fc_out = nn.Linear(width, 3)
        nn.init.zeros_(self.fc_out.weight)
        nn.init.zeros_(self.fc_out.bias)

    def forward(self, features: Tensor, counts: Tensor) -> list[Tensor]:
        """The landmarks after each round."""
        rounds = [self.template.expand(len(features), -1, -1, -1)]
        for _ in range(self.rounds):
            # Where to look is an input, not something to learn: that gradient is only noise.
            seen_at = rounds[-1].detach()
            tokens = self.fc_in(torch.cat([seen_at, features_at(features, seen_at)], dim=-1)) + self.identity
            tokens = tokens + run_both_ways([self.mamba], self.norm(tokens), counts)
            rounds.append(rounds[-1] + 0.1 * self.fc_out(tokens))
        return rounds[1:]


class GroupedDeformableMamba(nn.Module):
    """Equations 9 and 10: each cartilage's own Mamba runs along its landmarks and adds to the features there."""

    def __init__(self, channels: int, width: int, groups: int) -> None:
        super().__init__()
        self.fc_in = nn.Linear(channels, width)
        self.norm = nn.LayerNorm(width)
        self.mambas = nn.ModuleList(Mamba(width) for _ in range(groups))
        self.fc_out = nn.Linear(width, channels, bias=False)

    def forward(self, features: Tensor, landmarks: Tensor, counts: Tensor) -> Tensor:
        tokens = self.norm(self.fc_in(features_at(features, landmarks)))
        is_real = torch.arange(landmarks.shape[2], device=counts.device) < counts[:, None]
        updates = (
            self.fc_out(run_both_ways(cast("list[Mamba]", list(self.mambas)), tokens, counts)) * is_real[..., None]
        )
        return add_at(features, landmarks.flatten(1, 2), updates.flatten(1, 2))
