"""DiffNet: tampering in documents, per pixel."""

from .detector import DiffNet

__all__ = ["DiffNet"]
