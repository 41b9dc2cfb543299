"""TruFor (Guillaro et al., CVPR 2023): pixels and a camera's noise, with a confidence map."""

from .detector import TruFor

__all__ = ["TruFor"]
