"""Which networks judge each kind of page, and where their thresholds lie. All was set on validation pages."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Panel:
    networks: dict[str, float]
    """Shipped models, each with its weight."""
    cut: float
    """The level of their mean map at which a region starts."""
    area_weight: float
    """What the logarithm of the largest region's area in pixels adds to the margin."""
    draw: float
    """The margin from which regions are shown."""
    flag: float
    """The margin from which the page is flagged."""


PANELS = {
    "documents": Panel({"diffnet": 1.0}, cut=0.5, area_weight=1, draw=9.65, flag=10.15),
    "photos": Panel({"vit-lora": 0.5, "edger": 0.5}, cut=0.5, area_weight=0, draw=-1.11, flag=-0.28),
}
