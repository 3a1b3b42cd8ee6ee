"""Mamba (Gu and Dao, 2023) in plain torch, with the parameter names and arithmetic of `mamba_ssm.Mamba`."""

import math
from collections.abc import Sequence
from operator import attrgetter

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Mamba(nn.Module):
    def __init__(self, d_model: int, d_state: int = 8, d_conv: int = 4, expand: int = 1) -> None:
        super().__init__()
        inner, rank = expand * d_model, math.ceil(d_model / 16)
        self.in_proj = nn.Linear(d_model, 2 * inner, bias=False)
        self.conv1d = nn.Conv1d(inner, inner, d_conv, groups=inner)
        self.x_proj = nn.Linear(inner, rank + 2 * d_state, bias=False)
        self.dt_proj = nn.Linear(rank, inner)
        self.A_log = nn.Parameter(torch.arange(1.0, d_state + 1).log().repeat(inner, 1))
        self.D = nn.Parameter(torch.ones(inner))
        self.out_proj = nn.Linear(inner, d_model, bias=False)
        with torch.no_grad():
            # Time steps start log-uniform in 0.001 to 0.1; the bias is their inverse softplus.
            self.dt_proj.bias.copy_(torch.empty(inner).uniform_(math.log(1e-3), math.log(0.1)).exp().expm1().log())

    def forward(self, sequences: Tensor) -> Tensor:
        """(batch, length, channels) in and out."""
        return run_grouped([self], sequences[:, None])[:, 0]


def run_grouped(mambas: Sequence[Mamba], sequences: Tensor) -> Tensor:
    """Run (batch, group, length, channels) in one scan, each group through its own Mamba or all through one."""

    def stacked(name: str) -> Tensor:
        return torch.stack([attrgetter(name)(mamba) for mamba in mambas])

    x, gate = (sequences @ stacked("in_proj.weight").mT).chunk(2, dim=-1)
    kernels = stacked("conv1d.weight")[:, None, :, 0]
    recent = F.pad(x, (0, 0, kernels.shape[-1] - 1, 0)).unfold(2, kernels.shape[-1], 1)
    x = F.silu((recent * kernels).sum(-1) + stacked("conv1d.bias")[:, None])
    rates = -stacked("A_log").exp()[:, None]
    states = rates.shape[-1]
    step, b, c = (x @ stacked("x_proj.weight").mT).split([mambas[0].dt_proj.in_features, states, states], dim=-1)
    step = F.softplus(step @ stacked("dt_proj.weight").mT + stacked("dt_proj.bias")[:, None])

    decays, drives = (step[..., None] * rates).exp(), (step * x)[..., None] * b[..., None, :]
    history = [torch.zeros_like(drives[:, :, 0])]
    for decay, drive in zip(decays.unbind(2), drives.unbind(2), strict=True):
        history.append(torch.addcmul(drive, decay, history[-1]))
    y = (torch.stack(history[1:], dim=2) * c[..., None, :]).sum(-1) + x * stacked("D")[:, None]
    return (y * F.silu(gate)) @ stacked("out_proj.weight").mT


def run_both_ways(mambas: Sequence[Mamba], sequences: Tensor, lengths: Tensor) -> Tensor:
    """The mean of a forward and a backward run. Each group's padding stays last, where it affects nothing."""
    places = torch.arange(sequences.shape[2], device=sequences.device)
    backwards = torch.where(places < lengths[:, None], lengths[:, None] - 1 - places, places)
    order = backwards[None, :, :, None].expand_as(sequences)
    ahead, back = run_grouped(mambas, torch.cat([sequences, sequences.gather(2, order)])).chunk(2)
    return (ahead + back.gather(2, order)) / 2
