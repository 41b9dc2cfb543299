"""Saving, naming, loading and sharing weights."""
