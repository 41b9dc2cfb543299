"""Which networks judge each kind of page, and where their thresholds lie. All was set on validation pages."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Panel:
    networks: dict[str, float]
    """Shipped models, each with its weight."""
    cut: float
    """The level of their mean map at which a region starts."""
    draw: float
    """The margin from which regions are shown."""
    flag: float
    """The margin from which the page is flagged."""


PANELS = {
    "documents": Panel({"diffnet": 1.0}, cut=0.65, draw=0.25, flag=1.1),
    "photos": Panel({"vit-lora": 0.5, "edger": 0.5}, cut=0.5, draw=-1.11, flag=-0.28),
}
