"""IML-ViT (Ma et al., 2023): a windowed ViT at high resolution."""

from .detector import ImlVit

__all__ = ["ImlVit"]
