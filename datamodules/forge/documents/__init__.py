"""Forging printed pages."""
