"""DiffNet (Dhouib, Zhu, Vanier and Shabou, arXiv 2606.22285) at any size."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...datamodules.images.dct import QuantizedDct
from ..layers import Normalise, enlarge
from .convnext import Trunk
from .dct_branch import DctBranch, Fusion
from .decoder import ImageHead, MaskHead, Pyramid
from .discrepancy import Discrepancy
from .evidence import Grain, LatticeBranch

_MEAN = (0.485, 0.455, 0.406)  # the authors' green is 0.455, not ImageNet's 0.456


class Output(NamedTuple):
    logits: Tensor
    """(N, H, W), with the learned offset."""
    image_logits: Tensor
    """(N,)"""
    margin: Tensor
    """`logits` before the offset."""
    activities: list[Tensor]
    """By level, the sum of the filter magnitudes at each cell. Empty in the copy tuned for inference."""


class DiffNetwork(nn.Module):
    anchor: Tensor
    bound: Tensor

    def __init__(
        self,
        widths: Sequence[int],
        depths: Sequence[int],
        dct_depth: int | None,
        neck_width: int,
        refine_depth: int,
        families: Sequence[str],
        zero_sum: bool,
        skip: float,
        drop_path: float,
        lattices: bool = False,
        grain: bool = False,
    ) -> None:
        super().__init__()
        self.normalise, self.quantize = Normalise(_MEAN), QuantizedDct()
        self.trunk = Trunk(widths, depths, drop_path)
        self.lattices, self.grain = lattices, Grain(widths[0]) if grain else None
        branch = LatticeBranch if lattices else DctBranch
        self.dct = None if dct_depth is None else branch(widths[1], dct_depth, drop_path / 2)
        self.fusion = None if dct_depth is None else Fusion(widths[1])
        self.discrepancy = nn.ModuleList(Discrepancy(width, neck_width, families, zero_sum, skip) for width in widths)
        self.pyramid = Pyramid(neck_width, refine_depth, drop_path / 4)
        self.mask_head, self.image_head = MaskHead(neck_width), ImageHead(neck_width)
        self.offset = nn.Parameter(torch.zeros(()))
        self.register_buffer("anchor", torch.zeros(()))
        self.register_buffer("bound", torch.tensor(6.0))

    def forward(self, pixels: Tensor, table: Tensor, coefficients: Tensor | None = None) -> Output:
        """(N, H, W, 3) uint8 with sides that are multiples of 32, from 128, and (N, 8, 8) tables.

        The coefficient magnitudes, (N, H/8, W/8, 64), are computed from the pixels unless given.
        """
        maps, levels, activities = self.normalise(pixels), [], []
        for stage, discrepancy in enumerate(self.discrepancy):
            maps = self.trunk(maps, stage, self.grain(pixels) if self.grain and not stage else None)
            if stage == 1 and self.dct and self.fusion:
                steps = torch.ones_like(table) if self.lattices else table
                coefficients = self.quantize(pixels, steps) if coefficients is None else coefficients
                maps = self.fusion(maps, self.dct(coefficients, table))
            level, activity = discrepancy(maps)
            levels.append(level)
            activities += [] if activity is None else [activity]
        pyramid = self.pyramid(levels)
        classes = self.mask_head(pyramid)
        margin = enlarge(classes[:, 1:] - classes[:, :1], pixels.shape[1:3])[:, 0]
        image = self.image_head(pyramid, margin)
        logits = margin + (self.anchor - self.bound * self.offset.tanh())
        return Output(logits, image[:, 1] - image[:, 0], margin, activities)
