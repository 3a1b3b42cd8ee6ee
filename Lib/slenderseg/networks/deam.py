"""NerveFormer's deformable and external attention module."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Shapes = list[tuple[int, int]]
_FARTHEST_ORIGIN_PX = 1024


class DeformableAttention(nn.Module):
    """TDA, equation 1: each token reads a few learnt places around itself, on every level."""

    def __init__(self, width: int, heads: int, levels: int, points: int) -> None:
        super().__init__()
        self.heads, self.levels, self.points = heads, levels, points
        self.offsets, self.weights = (nn.Linear(width, heads * levels * points * size) for size in (2, 1))
        self.values, self.output = nn.Linear(width, width), nn.Linear(width, width)
        # Each head starts by looking along its own direction.
        angles = torch.arange(heads) * 2 * math.pi / heads
        rays = torch.stack([angles.cos(), angles.sin()], -1)[:, None, None] * torch.arange(1, points + 1)[:, None]
        with torch.no_grad():
            self.offsets.weight.zero_()
            self.offsets.bias.copy_(rays.expand(-1, levels, -1, -1).flatten())

    def forward(self, queries: Tensor, tokens: Tensor, places: Tensor, shapes: Shapes) -> Tensor:
        """`places` are each token's (x, y), from -1 to 1. Offsets are in cells of the level that is read."""
        batch, count, width = tokens.shape
        # Tokens come last, where sums over a few points are fast.
        by_head = batch * self.heads, self.levels, self.points
        offsets = self.offsets(queries).view(batch, count, -1, 2).transpose(1, 2).reshape(*by_head, count, 2)
        weights = self.weights(queries).mT.reshape(by_head[0], -1, count).softmax(1).view(*by_head, 1, count)
        total = tokens.new_zeros(())
        for level, (values, shape) in enumerate(zip(split(self.values(tokens), shapes), shapes, strict=True)):
            grid = torch.addcmul(places, offsets[:, level], (2 / places.new_tensor(shape[::-1])).repeat(count, 1))
            read = F.grid_sample(values.reshape(by_head[0], -1, *shape), grid, align_corners=False)
            for point in range(self.points):
                total = torch.addcmul(total, read[:, :, point], weights[:, level, point])
        return self.output(total.reshape(batch, width, count).mT)


class ExternalAttention(nn.Module):
    """TEA: each head compares its queries with a learnt memory that all frames share."""

    def __init__(self, width: int, heads: int, memory: int) -> None:
        super().__init__()
        self.heads, self.queries, self.output = heads, nn.Linear(width, width), nn.Linear(width, width)
        self.keys = nn.Linear(width // heads, memory, bias=False)
        self.values = nn.Linear(memory, width // heads, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        likeness = self.keys(self.queries(tokens).unflatten(-1, (self.heads, -1)))
        # Double normalisation: a softmax over the tokens, and then shares over the memory.
        attention = (likeness - likeness.logsumexp(1, keepdim=True)).softmax(-1)
        return self.output(self.values(attention).flatten(2))


class DEAM(nn.Module):
    def __init__(self, inputs: tuple[int, ...], width: int, heads: int, points: int, memory: int) -> None:
        """With no `points` it has no TDA, and with no `memory` no TEA."""
        super().__init__()
        self.projections = nn.ModuleList(nn.Conv2d(channels, width, 1) for channels in inputs)
        self.level_codes = nn.Parameter(0.1 * torch.randn(len(inputs), width))
        self.tda = DeformableAttention(width, heads, len(inputs), points) if points else None
        self.tea = ExternalAttention(width, heads, memory) if memory else None
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(bool(points) + bool(memory)))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        shapes = [(int(level.shape[2]), int(level.shape[3])) for level in features]
        tokens = torch.cat([to(level).flatten(2).mT for to, level in zip(self.projections, features, strict=True)], 1)
        # Half precision would misplace what TDA reads.
        with torch.autocast("cuda" if tokens.is_cuda else "cpu", enabled=False):
            tokens, places = tokens.float(), torch.cat([_places(shape, tokens.device) for shape in shapes])
            levels = torch.cat([code.expand(h * w, -1) for code, (h, w) in zip(self.level_codes, shapes, strict=True)])
            codes = levels + self._position_codes(places, shapes[0])
            if self.tda is not None:
                tokens = self.norms[0](tokens + self.tda(tokens + codes, tokens, places, shapes))
            if self.tea is not None:
                tokens = self.norms[-1](tokens + self.tea(tokens if self.tda is not None else tokens + codes))
        return split(tokens, shapes)

    def _position_codes(self, places: Tensor, finest: tuple[int, int]) -> Tensor:
        pixels = (places + 1) * 4 * places.new_tensor(finest[::-1])
        if self.training:
            # A crop can lie anywhere in a frame or mosaic, and a nerve looks the same wherever it is.
            pixels = pixels + torch.rand(2, device=places.device) * _FARTHEST_ORIGIN_PX
        quarter = self.level_codes.shape[1] // 4
        phases = (pixels[..., None] / 16 / 1000 ** (torch.arange(quarter, device=places.device) / quarter)).flatten(1)
        return torch.cat([phases.sin(), phases.cos()], dim=1)


def split(tokens: Tensor, shapes: Shapes) -> list[Tensor]:
    parts = tokens.split([height * width for height, width in shapes], dim=1)
    return [part.mT.unflatten(2, shape) for part, shape in zip(parts, shapes, strict=True)]


def _places(shape: tuple[int, int], device: torch.device) -> Tensor:
    y, x = ((torch.arange(count, device=device) + 0.5) * 2 / count - 1 for count in shape)
    return torch.cartesian_prod(y, x).flip(1)
