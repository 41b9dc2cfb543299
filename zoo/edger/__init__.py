"""EDGER: inpainting in photographs, at native resolution."""

from .detector import Edger

__all__ = ["Edger"]
