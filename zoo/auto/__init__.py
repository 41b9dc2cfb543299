"""The detector for someone who just has a file."""

from .detector import Auto

__all__ = ["Auto"]
