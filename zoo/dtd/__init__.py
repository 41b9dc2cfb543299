"""DTD (Qu et al., CVPR 2023): tampered text, from pixels and JPEG coefficients."""

from .detector import Dtd

__all__ = ["Dtd"]
