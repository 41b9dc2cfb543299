"""CAT-Net (Kwon et al., IJCV 2022): pixels and JPEG coefficients, through HRNet."""

from .detector import CatNet

__all__ = ["CatNet"]
