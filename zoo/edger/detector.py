"""EDGER's two branches, trained together and then fused."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from ...datamodules.common.errors import UserError, unknown
from ...datamodules.common.hub import fetching
from ...datamodules.images.page import Box, Page
from ...datamodules.training.views import Views
from ..detector import Batch, Step
from ..inference.tiling import MaximumCanvas, cover, hann_blend, patches_on_grid
from ..localiser import Graph, Localiser, Mapped
from ..losses import binary_cross_entropy, dice
from ..prediction import Prediction, peak_score
from ..training.adapters import backbone_keys
from ..training.calibration import best_map_offsets, shifted
from .edge_augmentation import augment_edges
from .edges import EdgeDetector
from .fusion import averaged, best_averaging
from .heatmapper import PatchClassifier, WindowClassifier
from .segmenter import EdgeGuidedSegformer
from .views import EdgerViews

BRANCHES = ("both", "segmentation", "heatmap")
_VIEWS_PER_WINDOW = 8


class EdgerNetwork(nn.Module):
    def __init__(self, edges: EdgeDetector, segmenter: EdgeGuidedSegformer, windows: WindowClassifier) -> None:
        super().__init__()
        self.edges, self.segmenter, self.windows = edges, segmenter, windows

    def segment(self, pixels: Tensor, table: Tensor, edge_noise: float = 0) -> tuple[Tensor, Tensor]:
        """Mask logits and edge logits. The prior is detached, so each stage learns from its own loss alone."""
        edge_logits = self.edges(pixels).float()
        prior = edge_logits.detach().sigmoid().mean(1, keepdim=True)
        return self.segmenter(pixels, table, augment_edges(prior, edge_noise) if edge_noise else prior), edge_logits

    def forward(self, pixels: Tensor, table: Tensor) -> Tensor:
        return self.segment(pixels, table)[0]


def _window_scores(network: EdgerNetwork, pixels: Tensor) -> tuple[Tensor, ...]:
    return (network.windows(pixels).sigmoid(),)


class Edger(Localiser):
    packs = takes_table = True
    subject = "photos"
    backbones = ("segmenter.encoder", "windows.clip")
    test_options: ClassVar[dict[str, Any]] = {
        "encoder": "tiny",
        "decoder_width": 16,
        "edge_width": 16,
        "clip": "test_vit",
        "clip_repository": None,
        "clip_side": 32,
        "clip_stride": 32,
        "crop": 64,
    }
    network: EdgerNetwork
    heatmap_offset: Tensor
    """Added to the heatmap's logits before fusion."""
    averaging: Tensor
    """With `dense`, the heatmap's share of the fused logits, and their offset."""

    def __init__(
        self,
        encoder: Literal["tiny", "b0", "b2"] = "b0",
        pretrained_encoder: str | None = None,
        residues: bool = False,
        decoder_width: int = 128,
        edge_width: int = 32,
        edge_noise: float = 0.3,
        clip: str = "vit_base_patch16_clip_quickgelu_224.openai",
        clip_repository: str | None = "timm/vit_base_patch16_clip_224.openai",
        clip_side: int = 224,
        clip_stride: int = 112,
        lora_rank: int = 8,
        clip_rate: float = 0.3,
        branch: Literal["both", "segmentation", "heatmap"] = "both",
        clip_depth: int | None = None,
        dense: bool = False,
        clip_every: int = 1,
        learning_rate: float = 6e-4,
        **options: Any,
    ) -> None:
        """
        Args:
            encoder: The size of SegFormer's MiT encoder.
            pretrained_encoder: A Hub model to start it from, such as nvidia/mit-b2.
            residues: Whether an encoder from scratch also sees the image's grain and its traces of JPEG compression.
            decoder_width: Channels of SegFormer's decoder.
            edge_width: Channels of the edge detector.
            edge_noise: The chance of each of the five edge augmentations.
            clip: A timm ViT.
            clip_repository: The Hub repository of its frozen weights; None leaves them random and saves them.
            clip_side: The side of the windows that it classifies.
            clip_stride: The step between them.
            lora_rank: Of the adapters on its attention.
            clip_rate: Their share of the learning rate. A rate that suits the segmenter wrecks CLIP.
            branch: Which maps to give at inference. Training always covers both.
            clip_depth: How many of CLIP's layers to keep; all by default.
            dense: Whether CLIP judges each patch of a window. The branches are then averaged.
            clip_every: With `dense`, CLIP trains on one in this many crops of a batch, which spares a CPU.
        """
        super().__init__(learning_rate=learning_rate, **options)
        if branch not in BRANCHES:
            raise unknown("branch", branch, BRANCHES)
        if not 0 < clip_stride <= clip_side:
            raise UserError("clip_stride must be from 1 to clip_side, or windows leave gaps")
        if residues and pretrained_encoder:
            raise UserError("a pretrained encoder takes three channels; set residues=false")
        self.pretrained_encoder, self.edge_noise, self.branch = pretrained_encoder, edge_noise, branch
        self.clip_repository, self.clip_side, self.clip_stride = clip_repository, clip_side, clip_stride
        self.clip_rate, self.dense, self.clip_every = clip_rate, dense, clip_every
        if dense:
            if self.crop != clip_side:
                raise UserError("with dense=true, crop must equal clip_side")
            self.register_buffer("averaging", torch.tensor([0.5, 0]))
        self.register_buffer("heatmap_offset", torch.zeros(()))
        self.network = EdgerNetwork(
            EdgeDetector(edge_width),
            EdgeGuidedSegformer(encoder, decoder_width, residues),
            (PatchClassifier if dense else WindowClassifier)(clip, clip_repository, clip_side, lora_rank, clip_depth),
        )

    def initialise(self) -> None:
        if self.pretrained_encoder:
            encoder = self.network.segmenter.encoder
            with fetching(self.pretrained_encoder):
                encoder.load_state_dict(type(encoder).from_pretrained(self.pretrained_encoder).state_dict())

    def borrowed(self) -> set[str]:
        return backbone_keys(self, "network.windows.clip.") if self.clip_repository else set()

    def stages(self) -> list[tuple[nn.Module, float]]:
        return [(self.network.edges, 1), (self.network.segmenter, 1), (self.network.windows, self.clip_rate)]

    def views(self, augment: bool) -> Views:
        return EdgerViews(
            size=self.crop, clip_side=None if self.dense else self.clip_side, count=1 + self.dense, augment=augment
        )

    def _window_loss(self, batch: Batch) -> Tensor:
        if self.dense:
            logits, mask = self.network.windows(batch["pixels"][:: self.clip_every]), batch["mask"][:: self.clip_every]
            return binary_cross_entropy(logits, mask) + dice(logits, mask)
        # All of CLIP is costly, so it takes a few synthetic windows and as many real ones.
        windows, labels = batch["window"], batch["window_label"]
        synthetic, real = (torch.nonzero(labels == label)[:, 0] for label in (1, 0))
        synthetic = synthetic[: max(len(labels) // _VIEWS_PER_WINDOW, 1)]
        chosen = torch.cat([synthetic, real[: len(synthetic)]])
        if not len(chosen):  # DDP needs a gradient for every parameter at every step
            return 0 * torch.stack([p.sum() for p in self.network.windows.parameters() if p.requires_grad]).sum()
        return binary_cross_entropy(self.network.windows(windows[chosen]), labels[chosen])

    def losses(self, batch: Batch) -> Step:
        logits, edge_logits = self.network.segment(
            batch["pixels"], batch["table"], self.edge_noise if self.training else 0
        )
        losses = {
            "edges": binary_cross_entropy(edge_logits, batch["edges"], weight=1 + 9 * batch["edges"]),
            "bce": binary_cross_entropy(logits, batch["mask"]),
            "dice": dice(logits, batch["mask"]),
            "windows": self._window_loss(batch),
        }
        return losses, logits

    def boxes(self, page: Page) -> list[Box]:
        return patches_on_grid(page, self.window, self.side_multiple)

    def graphs(self, page: Page) -> dict[str, Graph]:
        window = page.crop((0, 0, self.clip_side, self.clip_side)).pixels
        return super().graphs(page) | {
            "-heatmap": Graph(_window_scores, (window,), ("map" if self.dense else "score",))
        }

    def _heatmaps(self, pages: Sequence[Page]) -> list[np.ndarray]:
        network, grid = self.frozen, (self.clip_side, self.clip_stride)
        windows = (
            ((n, box), (page.crop(box).pixels,)) for n, page in enumerate(pages) for box in cover(page.shape, *grid)
        )
        answers = self.run(lambda batch: _window_scores(network, batch), windows)
        if self.dense:
            canvases = [MaximumCanvas(page.shape) for page in pages]
            for (number, box), (values,) in answers:
                canvases[number].add(box, values)
            return [canvas.map for canvas in canvases]
        scores: list[list[float]] = [[] for _ in pages]
        for (number, _), (score,) in answers:
            scores[number].append(float(score))
        return [hann_blend(page.shape, *grid, np.array(found)) for page, found in zip(pages, scores, strict=True)]

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        if self.branch == "segmentation":
            return super().analyse(pages)
        maps, offset = self._heatmaps(pages), float(self.heatmap_offset)
        if self.dense or self.branch == "both":
            maps = [shifted(heat, offset) for heat in maps]
        if self.branch == "both":
            branches = zip(maps, self.stitched(pages), strict=True)
            fuse, settings = (averaged, self.averaging.tolist()) if self.dense else (np.maximum, [])
            maps = [fuse(mask, heat, *settings) for heat, (mask, _) in branches]
        return [Prediction(peak_score(heatmap), heatmap) for heatmap in maps]

    def calibrate_map(self, mapped: Iterable[Mapped]) -> None:
        branches = (([segmented, *self._heatmaps([page])], mask) for page, segmented, mask in mapped)
        if self.dense:
            *offsets, share, shift = best_averaging((maps[0], maps[1], mask) for maps, mask in branches)
            self.averaging.copy_(torch.tensor([share, shift]))
        else:  # a maximum keeps the false alarms of both branches, so they are calibrated together
            offsets = best_map_offsets(branches, 2)
        for buffer, offset in zip((self.map_offset, self.heatmap_offset), offsets, strict=True):
            buffer.fill_(offset)
