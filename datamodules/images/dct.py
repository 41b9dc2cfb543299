"""Quantized DCT coefficients of luma, computed from pixels on any device."""

import numpy as np
import torch
from torch import Tensor, nn


class QuantizedDct(nn.Module):
    weights: Tensor
    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        weights = np.array([19595, 38470, 7471]) / 65536
        frequency, position = np.ogrid[:8, :8]
        line = np.cos(np.pi * frequency * (position + 0.5) / 8) * np.where(frequency, 0.5, 8**-0.5)
        self.register_buffer("weights", torch.from_numpy(weights).float(), persistent=False)
        self.register_buffer("basis", torch.from_numpy(np.kron(line, line).T.copy()).float(), persistent=False)

    def luma(self, pixels: Tensor) -> Tensor:
        """(N, H, W, 3) in 0..255 to (N, H, W), rounded as Pillow and libjpeg round it."""
        # Exact in float32, as every partial sum is a whole number of 65536ths. A GPU may be set to use TF32.
        exact = torch.float64 if pixels.is_cuda else torch.float32
        return (pixels.to(exact) @ self.weights.to(exact)).add_(0.5).floor_()

    def forward(self, pixels: Tensor, table: Tensor) -> Tensor:
        """Coefficient magnitudes, (N, H/8, W/8, 64), for (N, H, W, 3) pixels and (N, 8, 8) tables.

        Quotients fall on a half only where the basis is exactly 1/8, so ties round alike on every device.
        """
        count, rows, columns = len(pixels), pixels.shape[1] // 8, pixels.shape[2] // 8
        with torch.autocast(pixels.device.type, enabled=False):
            blocks = self.luma(pixels).sub_(128).view(count, rows, 8, columns, 8).transpose(2, 3)
            spectrum = blocks.reshape(count, rows, columns, 64) @ self.basis.to(blocks.dtype)
            return spectrum.div_(table.reshape(count, 1, 1, 64)).round_().abs_()


quantized_dct = QuantizedDct()
"""For tensors on the CPU."""
