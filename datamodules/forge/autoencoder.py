"""Regenerating pixels with Stable Diffusion's autoencoder, through which its every inpainting passes."""

import functools
import threading
from typing import Any

import numpy as np
import torch

from ..common.hardware import best_autocast, best_device
from ..common.hub import fetching

AUTOENCODER = "stabilityai/sd-vae-ft-mse"
_lock = threading.Lock()


@functools.cache
def _autoencoder() -> Any:
    from diffusers import AutoencoderKL

    with fetching(AUTOENCODER):
        model = AutoencoderKL.from_pretrained(AUTOENCODER, use_safetensors=True)
    return model.to(best_device(), memory_format=torch.channels_last).eval()


def regenerate(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[:2]
    padded = np.pad(pixels, ((0, -height % 8), (0, -width % 8), (0, 0)), "edge")
    batch = torch.from_numpy(padded)[None].permute(0, 3, 1, 2).to(best_device()) / 127.5 - 1
    with _lock, torch.inference_mode(), best_autocast(batch.device):
        decoded = _autoencoder()(batch).sample[0, :, :height, :width].float()
    return ((decoded + 1) * 127.5).round().clamp(0, 255).byte().permute(1, 2, 0).cpu().numpy()
