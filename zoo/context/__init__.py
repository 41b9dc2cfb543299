"""Context enhancement (COinCO): raise any map where an object does not fit its scene."""

from .enhancement import GAMMA, enhance, enhance_map, read_context
from .judges import Judge, SceneObject
from .objects import ContextFinder

__all__ = ["GAMMA", "ContextFinder", "Judge", "SceneObject", "enhance", "enhance_map", "read_context"]
