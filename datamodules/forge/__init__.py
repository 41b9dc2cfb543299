"""Making forgeries from authentic pictures, each with an exact mask and an authentic twin."""

from .writing import FORGERS, forge_data

__all__ = ["FORGERS", "forge_data"]
