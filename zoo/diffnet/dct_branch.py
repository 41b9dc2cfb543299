"""The DCT branch, and its fusion with the trunk."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .convnext import blocks, rising

LEVELS = 21
"""Coefficient magnitudes above 20 count as 20."""


class DctBranch(nn.Module):
    def __init__(self, width: int, depth: int, drop: float) -> None:
        super().__init__()
        self.magnitudes, self.steps, self.frequencies = (
            nn.Embedding(LEVELS, 4),
            nn.Embedding(64, 4),
            nn.Embedding(64, 4),
        )
        self.film = nn.Linear(4, 8)
        self.table_encoder = nn.Sequential(
            nn.Linear(256, width), nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, 4)
        )
        self.projection = nn.Parameter(nn.Conv2d(8, width, 8, bias=False).weight.detach())
        self.norm = nn.BatchNorm2d(width)
        self.blocks = blocks(width, rising(drop, depth))
        for layer in (self.film, self.table_encoder[4]):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def codebook(self, table: Tensor) -> Tensor:
        """(N, 64, LEVELS, 8): the embedding of every magnitude at every frequency, given each table."""
        steps = self.steps(table.flatten(1).clamp(0, 63).long())
        gamma, beta = self.film(steps)[:, :, None].float().chunk(2, 3)
        whole = self.table_encoder(steps.flatten(1))[:, None, None]
        modulated = (1 + gamma) * self.magnitudes.weight + beta + self.frequencies.weight[:, None] + whole
        return torch.cat([modulated, self.magnitudes.weight.expand_as(modulated)], 3)

    def _project(self, levels: Tensor, codebook: Tensor) -> Tensor:
        """The 8x8 convolution at stride 8, which sees one block: (N, blocks, 64) levels to (N, blocks, width)."""
        count, kernel = len(levels), self.projection.permute(2, 3, 1, 0).flatten(0, 1)
        if not levels.is_cpu or torch.is_grad_enabled() or torch.compiler.is_compiling():
            # Not an embedding, whose backward pass takes ten times as long.
            embedded = codebook.mT.gather(3, levels.mT.long()[:, :, None].expand(-1, -1, 8, -1))
            return torch.bmm(embedded.flatten(1, 2).mT, kernel.flatten(0, 1).expand(count, -1, -1))
        # Projecting the codebook first leaves only a sum of 64 look-ups.
        with torch.autocast("cpu", enabled=False):
            projected = (codebook @ kernel).flatten(0, 2)
        entries = levels.int() + LEVELS * torch.arange(count * 64, dtype=torch.int32).view(count, 1, 64)
        sums = F.embedding_bag(entries.view(-1, 64), projected, mode="sum").view(count, -1, kernel.shape[2])
        return sums.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else sums

    def forward(self, coefficients: Tensor, table: Tensor) -> Tensor:
        """`coefficients` are magnitudes, (N, H/8, W/8, 64)."""
        maps = self._project(coefficients.clamp(max=LEVELS - 1).flatten(1, 2), self.codebook(table))
        return self.blocks(F.relu(self.norm(maps.unflatten(1, coefficients.shape[1:3]).permute(0, 3, 1, 2))))


class Fusion(nn.Module):
    """Gates both branches by channel and by position, and adds the mix to the trunk."""

    def __init__(self, width: int) -> None:
        super().__init__()
        both, squeezed = 2 * width, max(width // 8, 4)
        self.channel_gate = nn.Sequential(nn.Conv2d(both, squeezed, 1), nn.ReLU(), nn.Conv2d(squeezed, both, 1))
        self.position_gate = nn.Conv2d(both, 1, 1)
        self.mix = nn.Sequential(nn.Conv2d(both, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU(inplace=True))
        self.out = nn.Conv2d(width, width, 1)
        for parameter in self.out.parameters():
            nn.init.zeros_(parameter)

    def forward(self, trunk: Tensor, dct: Tensor) -> Tensor:
        both = torch.cat([trunk, dct], 1)
        gate = self.channel_gate(both.mean((2, 3), keepdim=True)).sigmoid() + self.position_gate(both).sigmoid()
        return trunk + self.out(self.mix(both * gate))
