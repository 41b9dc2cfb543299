"""MVSS-Net (Chen et al., ICCV 2021): pixels and constrained noise, supervised on edges too."""

from .detector import MvssNet

__all__ = ["MvssNet"]
