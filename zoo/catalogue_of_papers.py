"""The detectors that papers compare with."""

from .catalogue import Entry

PAPERS: dict[str, Entry] = {}
