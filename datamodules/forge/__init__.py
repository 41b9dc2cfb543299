"""Making forgeries from authentic pictures, each with an exact mask and an authentic twin."""

from .forger import Forger
from .history import History
from .writing import FORGERS, forge_data

__all__ = ["FORGERS", "Forger", "History", "forge_data"]
