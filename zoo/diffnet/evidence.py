"""What the shipped network reads beyond the published one: earlier compressions, and grain."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers import conv_unit
from .convnext import blocks, rising

_BINS = 256
"""Coefficient magnitudes. The last holds all larger ones, and lies on no lattice."""
_PLANES, _FACTS = 5, 4
_CHANCE = 3.0  # standard deviations by which some step fits any histogram


class Lattices(nn.Module):
    """An earlier JPEG leaves each frequency's coefficients near multiples of its step, except where they were edited.

    Each window's histograms give the likeliest step above the file's own, and the likeliest above that one. The
    choice is soft, so that rounding on another device cannot flip it.
    """

    steps: Tensor
    waves: Tensor
    counted: Tensor

    def __init__(self) -> None:
        super().__init__()
        # Half steps, since a lattice that is seen through another can alias to one.
        steps, bins = torch.arange(2, 64.5, 0.5)[:, None], torch.arange(_BINS)
        waves = torch.cos(2 * torch.pi * bins / steps) * (bins < _BINS - 1)
        counted = ((bins >= steps // 2) & (bins < _BINS - 1)).float()  # zero lies on every lattice
        for name, buffer in (("steps", steps[:, 0]), ("waves", waves), ("counted", counted)):
            self.register_buffer(name, buffer, persistent=False)

    def likeliest(self, histograms: Tensor, table: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each of the two lattices, the (N, 64, steps) chance of each step and the (N, 64, 1) share on it."""
        fit, count = histograms @ (self.waves * self.counted).T, histograms @ self.counted.T + 4
        # A step's divisors fit as well as it does.
        evidence = fit / count.sqrt() * (1 + 0.08 * self.steps.log())
        allowed, found = (self.steps >= 2 * table).float(), []
        for _ in range(2):
            odds = 2 * (evidence - _CHANCE) + 100 * (allowed - 1)
            chances = F.pad(odds, (0, 1)).softmax(2)[..., :-1]
            found.append((chances, (chances * fit / count).sum(2, keepdim=True)))
            allowed = chances @ (self.steps >= 2 * self.steps[:, None]).float()
        return found

    def forward(self, magnitudes: Tensor, table: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """From (N, blocks, 64) whole magnitudes: (N, blocks, 320) features, and (N, 256) facts of the window."""
        count, table = len(magnitudes), table.reshape(-1, 64, 1).float()
        starts = _BINS * torch.arange(count * 64, device=table.device).view(count, 1, 64)
        entries = magnitudes.clamp(max=_BINS - 1).long() + starts
        ones = table.new_ones(1).expand(entries.numel())
        histograms = table.new_zeros(count * 64 * _BINS).scatter_add(0, entries.flatten(), ones).view(count, 64, _BINS)
        (first, on_first), (second, on_second) = self.likeliest(histograms, table)
        bins = torch.arange(_BINS, device=table.device)
        planes = [
            bins.log1p().expand_as(histograms) / 2,
            (2 * bins <= table).float(),
            first @ (1 - self.counted),
            on_first * (first @ self.waves),
            on_second * (second @ self.waves),
        ]
        facts = torch.cat([table.log() / 2, first @ self.steps.log()[:, None] / 2, on_first, on_second], 2)
        return F.embedding(entries, torch.stack(planes, 3).to(dtype).flatten(0, 2)).flatten(2), facts.flatten(1)


class LatticeBranch(nn.Module):
    """Stands in for the DCT branch."""

    def __init__(self, width: int, depth: int, drop: float) -> None:
        super().__init__()
        self.lattices, self.project = Lattices(), nn.Linear(64 * _PLANES, width)
        self.film = nn.Sequential(nn.Linear(64 * _FACTS, width), nn.GELU(), nn.Linear(width, 2 * width))
        self.norm, self.blocks = nn.BatchNorm2d(width), blocks(width, rising(drop, depth))

    def forward(self, coefficients: Tensor, table: Tensor) -> Tensor:
        """`coefficients` are magnitudes in steps of one, (N, H/8, W/8, 64)."""
        device = table.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        with torch.autocast(device, enabled=False):
            features, facts = self.lattices(coefficients.flatten(1, 2), table, dtype)
        scale, shift = self.film(facts)[:, None].chunk(2, 2)
        maps = torch.addcmul(shift, self.project(features), 1 + scale)
        return self.blocks(F.relu(self.norm(maps.unflatten(1, coefficients.shape[1:3]).permute(0, 3, 1, 2))))


class Grain(nn.Module):
    """Features of the finest detail, at stride 4. Noise and sharpness outlast a rescaling, which lattices do not."""

    kernels: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        # The residuals of brightness and of colour at each of the four pixels of a cell, exact in bfloat16.
        residual = np.pad([[9]], 1) - 1
        places = [np.pad(residual, ((row, 1 - row), (column, 1 - column))) for row in (0, 1) for column in (0, 1)]
        mixes = np.array([[1, 2, 1], [2, 0, -2]])[:, :, None, None] / 128
        kernels = torch.tensor(np.array([mix * place for mix in mixes for place in places])).float()
        self.register_buffer("kernels", kernels, persistent=False)
        self.layers = nn.Sequential(conv_unit(8, 16), nn.Conv2d(16, width, 4, 2, 1), nn.BatchNorm2d(width))

    def forward(self, pixels: Tensor) -> Tensor:
        centred = (pixels.float() - 128).permute(0, 3, 1, 2)
        return self.layers(F.softsign(F.conv2d(centred, self.kernels, stride=2, padding=1)))
