"""Traces of an earlier JPEG compression, as input planes for networks that cannot read DCT coefficients."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ..datamodules.images.dct import QuantizedDct
from ..datamodules.images.page import Box, Page, on_grid, table_of

PLANES = 4
_HIGH_BAND_FROM = 6  # the sum of a coefficient's two frequencies
_FINEST_STEP = 2  # rounding the pixels to bytes already moves a coefficient by about a third


class JpegTraces(nn.Module):
    """An earlier compression leaves zeros where fresh content has small values."""

    bands: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.quantize = QuantizedDct()
        frequency = (torch.arange(8)[:, None] + torch.arange(8)).flatten()
        bands = torch.stack([(frequency > 0) & (frequency < _HIGH_BAND_FROM), frequency >= _HIGH_BAND_FROM], 1)
        self.register_buffer("bands", bands.float(), persistent=False)

    def forward(self, pixels: Tensor, table: Tensor) -> Tensor:
        """(N, H/8, W/8, 4): each block's share of coefficients at 0 and at 1, in a low and a high band."""
        levels = self.quantize(pixels, table.clamp(min=_FINEST_STEP))
        with torch.autocast(pixels.device.type, enabled=False):
            return torch.cat([(levels == level).float() @ self.bands / self.bands.sum(0) for level in (0, 1)], 3)


_on_cpu = JpegTraces()


def resized_traces(page: Page, box: Box, size: int) -> np.ndarray:
    """(size, size, 4) uint8, for a method that resizes `box` to a square and would so lose them."""
    left, top, _, _ = on_grid(box, page)
    right, bottom = box[2] + (left - box[2]) % 8, box[3] + (top - box[3]) % 8
    inputs = page.crop((left, top, right, bottom)).pixels, table_of(page)
    blocks = (255 * _on_cpu(*(torch.tensor(array)[None] for array in inputs))[0]).round().byte().numpy()
    to_pixels = np.array(
        [[(box[2] - box[0]) / size, 0, box[0] - left - 4], [0, (box[3] - box[1]) / size, box[1] - top - 4]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(blocks, to_pixels / 8, (size, size), None, flags, cv2.BORDER_REPLICATE)


def with_traces(maps: Tensor, traces: Tensor) -> Tensor:
    """Adds a batch of `resized_traces` to a network's input."""
    return torch.cat([maps, traces.permute(0, 3, 1, 2) / 32 - 4], 1)
