"""Making forgeries from authentic pictures, each with an exact mask and an authentic twin."""

from .forger import Forger
from .on_the_fly import Draft
from .writing import FORGERS, forge_data

__all__ = ["FORGERS", "Draft", "Forger", "forge_data"]
