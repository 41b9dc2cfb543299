"""Splits, duplicates, sources, shortcuts and the audit."""
