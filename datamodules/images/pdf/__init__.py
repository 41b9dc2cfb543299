"""PDF pages as a viewer shows them. A scan keeps its own pixels, and any other page is rendered."""

from .pages import count_pages, read_page

__all__ = ["count_pages", "read_page"]
