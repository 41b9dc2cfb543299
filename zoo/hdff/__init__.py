"""HDFF: retouching, per image."""

from .detector import Hdff

__all__ = ["Hdff"]
