"""DocDet: a verdict per page, from tiles."""

from .detector import DocDet

__all__ = ["DocDet"]
